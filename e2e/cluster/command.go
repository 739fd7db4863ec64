package cluster

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Result is how a program ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Command prepares a program to run in the repository's root, for tests that must start or signal it
// themselves. "noderota" is the binary built from this checkout. It is killed when ctx ends.
func (c *Cluster) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	if program == "noderota" {
		program = filepath.Join(c.Root, "bin", program)
	}
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = c.Root
	command.WaitDelay = 5 * time.Second
	return command
}

// Try runs a program such as helm, kubectl or noderota, which may fail.
func (c *Cluster) Try(t testing.TB, program string, args ...string) Result {
	t.Helper()
	return c.run(t, "", program, args)
}

// Kubectl returns the trimmed output, and ends the test on a failure. So do Helm and Noderota.
func (c *Cluster) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return c.mustRun(t, "", "kubectl", args)
}

func (c *Cluster) Helm(t testing.TB, args ...string) string {
	t.Helper()
	return c.mustRun(t, "", "helm", args)
}

func (c *Cluster) Noderota(t testing.TB, args ...string) string {
	t.Helper()
	return c.mustRun(t, "", "noderota", args)
}

// Apply applies YAML in a namespace. Use one from Namespace, which takes the objects with it.
func (c *Cluster) Apply(t testing.TB, namespace, manifests string) {
	t.Helper()
	c.mustRun(t, manifests, "kubectl", []string{"apply", "--validate=false", "-n", namespace, "-f", "-"})
}

func (c *Cluster) mustRun(t testing.TB, input, program string, args []string) string {
	t.Helper()
	result := c.run(t, input, program, args)
	if result.Code != 0 {
		t.Fatalf("%s %s: exit code %d\n%s%s", program, strings.Join(args, " "), result.Code, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}

func (c *Cluster) run(t testing.TB, input, program string, args []string) Result {
	t.Helper()
	// Not the test's context: that has ended by the time clean-ups run.
	ctx, cancel := context.WithTimeout(context.Background(), 3*Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	command := c.Command(ctx, program, args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &stdout, &stderr
	err := command.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatalf("%s: %v", program, err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: command.ProcessState.ExitCode()}
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	var stderr strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", filepath.Base(program), strings.Join(args, " "), err, stderr.String())
	}
	return strings.TrimSpace(string(stdout)), nil
}
