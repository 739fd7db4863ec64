// Package cluster gives tests a cluster with real kubelets, whose nodes really restart.
// namespaces/run.sh or kind/run.sh starts it; "make e2e" and "make e2e-kind" call those.
package cluster

import (
	"context"
	"fmt"
	"os"
)

// Machines is all that differs between the kinds of cluster.
type Machines interface {
	// Workers names the nodes that run workloads, sorted.
	Workers(ctx context.Context) ([]string, error)
	// Exec runs a command on a node, as ssh would, and returns its output.
	Exec(ctx context.Context, node string, command ...string) (string, error)
	// Boots grows by one with each reboot of the node.
	Boots(ctx context.Context, node string) (int, error)
	SetPower(ctx context.Context, node string, on bool) error
	// Push builds the folder's Dockerfile, which may start from scratch or localhost/busybox:1.
	Push(ctx context.Context, image, folder string) error
	SetRegistry(ctx context.Context, running bool) error
}

// findMachines refuses any cluster that a run.sh did not make, since tests reboot its nodes.
func findMachines(ctx context.Context, root string) (Machines, error) {
	switch kind := os.Getenv("E2E_CLUSTER"); kind {
	case "namespaces":
		return newNamespaces(ctx, root)
	case "kind":
		return newKind(ctx)
	default:
		return nil, fmt.Errorf("E2E_CLUSTER is %q: run these tests with make e2e or make e2e-kind", kind)
	}
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
