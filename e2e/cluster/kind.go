package cluster

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// kind is the cluster whose nodes are Docker containers.
type kind struct {
	name, registry string
}

func newKind(ctx context.Context) (Machines, error) {
	k := kind{name: os.Getenv("KIND_CLUSTER"), registry: os.Getenv("KIND_REGISTRY")}
	current, err := output(ctx, "kubectl", "config", "current-context")
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(k.name, "noderota-e2e-") || current != "kind-"+k.name {
		return nil, fmt.Errorf("context %q is not a cluster that kind/run.sh made", current)
	}
	return k, nil
}

func (k kind) Workers(ctx context.Context) ([]string, error) {
	names, err := output(ctx, "kind", "get", "nodes", "--name", k.name)
	nodes := slices.DeleteFunc(strings.Fields(names), func(node string) bool { return !strings.Contains(node, "-worker") })
	slices.Sort(nodes)
	return nodes, err
}

func (kind) Exec(ctx context.Context, node string, command ...string) (string, error) {
	return output(ctx, "docker", append([]string{"exec", node}, command...)...)
}

func (kind) Boots(ctx context.Context, node string) (int, error) {
	count, err := output(ctx, "docker", "inspect", "--format", "{{.RestartCount}}", node)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(count)
}

func (kind) SetPower(ctx context.Context, node string, on bool) error {
	_, err := output(ctx, "docker", choose(on, "start", "stop"), node)
	return err
}

func (k kind) Push(ctx context.Context, image, folder string) error {
	tag := k.registry + "/" + image
	if _, err := output(ctx, "docker", "build", "--tag", tag, folder); err != nil {
		return err
	}
	_, err := output(ctx, "docker", "push", tag)
	return err
}

func (k kind) SetRegistry(ctx context.Context, running bool) error {
	return k.SetPower(ctx, k.name+"-registry", running)
}
