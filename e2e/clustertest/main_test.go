//go:build e2e

// Package clustertest holds the tests that need real kubelets. "make e2e" runs them.
package clustertest

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/noderota/noderota/e2e/cluster"
)

// shared is the one cluster. Tests take turns on it, so none calls t.Parallel.
var shared *cluster.Cluster

func TestMain(m *testing.M) {
	var err error
	if shared, err = cluster.Connect(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}
