package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// BuildNoderota builds the checkout's program as the image has it, into a temporary folder.
func BuildNoderota(ctx context.Context) (program string, remove func(), err error) {
	source, err := CheckoutPath("cmd/noderota")
	if err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp("", "noderota-program-")
	if err != nil {
		return "", nil, err
	}
	program, remove = filepath.Join(dir, "noderota"), func() { _ = os.RemoveAll(dir) }
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", program, source)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		remove()
		return "", nil, fmt.Errorf("building noderota: %w\n%s", err, output)
	}
	return program, remove, nil
}
