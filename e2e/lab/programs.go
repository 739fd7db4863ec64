package lab

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// programs holds the paths of a control plane's executables.
type programs struct{ etcd, apiServer, controllerManager, scheduler string }

func findPrograms(_ context.Context, _ io.Writer) (programs, error) {
	if dir := os.Getenv("K8S_BIN"); dir != "" {
		found, err := programsIn(dir)
		if err != nil {
			return programs{}, fmt.Errorf("K8S_BIN: %w", err)
		}
		return found, nil
	}
	return programsIn("")
}

// programsIn searches PATH when dir is empty.
func programsIn(dir string) (found programs, err error) {
	find := func(name string) (path string) {
		if err == nil {
			path, err = exec.LookPath(filepath.Join(dir, name))
		}
		return path
	}
	found = programs{find("etcd"), find("kube-apiserver"), find("kube-controller-manager"), find("kube-scheduler")}
	return found, err
}
