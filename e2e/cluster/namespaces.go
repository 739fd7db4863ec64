package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// namespaces is the cluster whose nodes are Linux namespaces of this machine.
type namespaces struct {
	scripts, state string
}

func newNamespaces(ctx context.Context, root string) (Machines, error) {
	n := namespaces{scripts: filepath.Join(root, "e2e/cluster/namespaces"), state: os.Getenv("WORK")}
	return n, n.checkIsolation(ctx)
}

// checkIsolation makes sure that no reboot can reach the machine that runs the tests.
func (n namespaces) checkIsolation(ctx context.Context) error {
	outside, err := os.ReadFile(filepath.Join(n.state, "host-pidns"))
	if err != nil {
		return err
	}
	own, err := os.Readlink("/proc/self/ns/pid")
	if err != nil {
		return err
	}
	if own == strings.TrimSpace(string(outside)) {
		return errors.New("the tests do not run inside the cluster's PID namespace")
	}
	nodes, err := n.Workers(ctx)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		theirs, err := n.Exec(ctx, node, "sh", "-c", "test -e /proc/1/root/run/fake/boot_id && readlink /proc/1/ns/pid")
		if err != nil {
			return fmt.Errorf("%s has no root of its own: %w", node, err)
		}
		if theirs == own || theirs == strings.TrimSpace(string(outside)) {
			return fmt.Errorf("%s has no PID namespace of its own", node)
		}
	}
	return nil
}

func (n namespaces) Workers(context.Context) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(n.state, "nodes"))
	var nodes []string
	for _, entry := range entries {
		nodes = append(nodes, entry.Name())
	}
	return nodes, err
}

func (n namespaces) Exec(ctx context.Context, node string, command ...string) (string, error) {
	return n.script(ctx, "node-exec.sh", append([]string{node}, command...)...)
}

func (n namespaces) Boots(_ context.Context, node string) (int, error) {
	lines, err := os.ReadFile(filepath.Join(n.state, "nodes", node, "root/var/log/boots"))
	return strings.Count(string(lines), "\n"), err
}

func (n namespaces) SetPower(ctx context.Context, node string, on bool) error {
	_, err := n.script(ctx, "power.sh", node, choose(on, "on", "off"))
	return err
}

func (n namespaces) Push(ctx context.Context, image, folder string) error {
	_, err := n.script(ctx, "push.sh", image, folder)
	return err
}

func (n namespaces) SetRegistry(ctx context.Context, running bool) error {
	_, err := n.script(ctx, "registry.sh", choose(running, "start", "stop"))
	return err
}

func (n namespaces) script(ctx context.Context, name string, args ...string) (string, error) {
	return output(ctx, filepath.Join(n.scripts, name), args...)
}
