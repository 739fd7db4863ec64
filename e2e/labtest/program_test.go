package labtest

import (
	"context"
	"sync"
	"testing"

	"github.com/noderota/noderota/e2e/lab"
)

var binary struct {
	sync.Once
	path   string
	remove func()
	err    error
}

// builtProgram returns the path of the real noderota, which is built once for all tests.
func builtProgram(t *testing.T) string {
	t.Helper()
	binary.Do(func() { binary.path, binary.remove, binary.err = lab.BuildNoderota(context.Background()) })
	if binary.err != nil {
		t.Fatal(binary.err)
	}
	return binary.path
}

func removeProgram() {
	if binary.remove != nil {
		binary.remove()
	}
}
