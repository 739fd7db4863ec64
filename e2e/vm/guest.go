//go:build e2e

// Package vm tests the agent on a real kernel, systemd and dpkg: one node in qemu. "make e2e-vm" runs it.
package vm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/noderota/noderota/e2e/cluster"
)

// Node is the guest's name in the cluster.
const Node = "vm1"

// guest is the machine that run.sh has started.
type guest struct{ scripts, logs string }

// Find refuses any cluster that run.sh did not make, since the tests reboot its node.
func Find(ctx context.Context, root string) (cluster.Machines, error) {
	if os.Getenv("E2E_CLUSTER") != "vm" {
		return nil, errors.New("run these tests with make e2e-vm")
	}
	g := guest{scripts: filepath.Join(root, "e2e/vm"), logs: os.Getenv("LOGS")}
	ours, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return nil, err
	}
	theirs, err := g.Exec(ctx, Node, "cat", "/proc/sys/kernel/random/boot_id")
	if err == nil && theirs == strings.TrimSpace(string(ours)) {
		err = errors.New("the guest has no kernel of its own")
	}
	return g, err
}

func (guest) Workers(context.Context) ([]string, error) { return []string{Node}, nil }

func (g guest) Exec(ctx context.Context, _ string, command ...string) (string, error) {
	quoted := make([]string, len(command))
	for i, word := range command {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return g.script(ctx, "guest.sh", strings.Join(quoted, " "))
}

// Boots counts the kernel's boot ids, so a soft reboot is none.
func (g guest) Boots(context.Context, string) (int, error) {
	text, err := os.ReadFile(filepath.Join(g.logs, "boots"))
	const idLength = 36
	ids := slices.DeleteFunc(strings.Fields(string(text)), func(id string) bool { return len(id) < idLength })
	return len(slices.Compact(ids)), err
}

func (g guest) Push(ctx context.Context, image, folder string) error {
	_, err := g.script(ctx, "push.sh", image, folder)
	return err
}

func (guest) SetPower(context.Context, string, bool) error {
	return fmt.Errorf("switching the only node: %w", errors.ErrUnsupported)
}

func (guest) SetRegistry(context.Context, bool) error {
	return fmt.Errorf("images are imported, with no registry: %w", errors.ErrUnsupported)
}

func (g guest) script(ctx context.Context, name string, args ...string) (string, error) {
	var stderr strings.Builder
	command := exec.CommandContext(ctx, filepath.Join(g.scripts, name), args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, stderr.String())
	}
	return strings.TrimSpace(string(stdout)), nil
}
