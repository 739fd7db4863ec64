package cluster

import (
	"context"
	"os"
	"path/filepath"
	"testing"
)

const (
	// Registry is the name by which the nodes know the test registry.
	Registry = "registry.test"
	// Repository and Tag name the image that the Dockerfile made from this checkout.
	Repository, Tag = Registry + "/noderota", "e2e"
	// Busybox has a shell, sleep, wget and httpd.
	Busybox = Registry + "/busybox:1"
)

// PushImage builds NAME:TAG from files, one of them named Dockerfile, and returns the image as pods name it.
// The Dockerfile may start from scratch or from localhost/busybox:1.
func (c *Cluster) PushImage(t testing.TB, image string, files map[string]string) string {
	t.Helper()
	return c.push(t, image, t.TempDir(), files)
}

// PushProgram builds a Go main package, such as ./e2e/clustertest/app, into an image with nothing else.
// The program is /program, and the entrypoint.
func (c *Cluster) PushProgram(t testing.TB, image, mainPackage string) string {
	t.Helper()
	folder := t.TempDir()
	c.mustRun(t, "", "go", []string{"build", "-tags=e2e", "-ldflags=-s -w", "-o", filepath.Join(folder, "program"), mainPackage})
	return c.push(t, image, folder, map[string]string{"Dockerfile": "FROM scratch\nCOPY program /\nENTRYPOINT [\"/program\"]\n"})
}

func (c *Cluster) push(t testing.TB, image, folder string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o755))
	}
	must(t, c.machines.Push(t.Context(), image, folder))
	return Registry + "/" + image
}

// StopRegistry makes every pull fail, until start is called or the test ends.
func (c *Cluster) StopRegistry(t testing.TB) (start func()) {
	t.Helper()
	start = func() { must(t, c.machines.SetRegistry(context.Background(), true)) }
	t.Cleanup(start)
	must(t, c.machines.SetRegistry(t.Context(), false))
	return start
}
