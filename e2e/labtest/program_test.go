package labtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var binary struct {
	sync.Once
	dir string
	err error
}

// builtProgram returns the path of the real noderota, which is built once for all tests.
func builtProgram(t *testing.T) string {
	t.Helper()
	binary.Do(func() {
		if binary.dir, binary.err = os.MkdirTemp("", "noderota-program-"); binary.err != nil {
			return
		}
		build := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary.dir, "../../cmd/noderota")
		// The race detector's cgo would make this a build of its own, from nothing.
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			binary.err = fmt.Errorf("%w: %s", err, output)
		}
	})
	if binary.err != nil {
		t.Fatal(binary.err)
	}
	return filepath.Join(binary.dir, "noderota")
}
