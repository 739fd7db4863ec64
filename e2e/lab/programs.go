package lab

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	// condaVersion is that of conda-forge's package, and builtVersion that of controlplane.mod.
	condaVersion = "1.34.3"
	builtVersion = "1.37.2"
)

// The module is embedded so that it is found from any folder, and stays out of noderota's own.
var (
	//go:embed controlplane.mod
	pinnedModule []byte
	//go:embed controlplane.sum
	pinnedSums []byte
)

// programs holds the paths of a control plane's executables.
type programs struct{ etcd, apiServer, controllerManager, scheduler string }

// supplier puts the programs into dir/bin.
type supplier struct {
	folder string
	supply func(ctx context.Context, dir string, progress io.Writer) error
}

func findPrograms(ctx context.Context, progress io.Writer) (programs, error) {
	if dir := os.Getenv("K8S_BIN"); dir != "" {
		found, err := programsIn(dir)
		if err != nil {
			return programs{}, fmt.Errorf("K8S_BIN: %w", err)
		}
		return found, nil
	}
	if found, err := programsIn(""); err == nil {
		return found, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return programs{}, fmt.Errorf("no control plane in K8S_BIN or PATH, and no folder to put one in: %w", err)
	}
	return cachedPrograms(ctx, filepath.Join(cache, "noderota"), progress,
		supplier{"conda-" + condaVersion, install}, supplier{"built-" + builtVersion, build})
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

// cachedPrograms takes what any supplier has left in the cache, or else asks each in turn.
func cachedPrograms(ctx context.Context, cache string, progress io.Writer, suppliers ...supplier) (programs, error) {
	unlock, err := lockFolder(ctx, cache)
	if err != nil {
		return programs{}, err
	}
	defer unlock()
	// The mark tells a whole supply from one that was interrupted.
	const complete = ".complete"
	for _, s := range suppliers {
		if _, err := os.Stat(filepath.Join(cache, s.folder, complete)); err == nil {
			if found, err := programsIn(filepath.Join(cache, s.folder, "bin")); err == nil {
				return found, nil
			}
		}
	}
	var failures error
	for _, s := range suppliers {
		dir := filepath.Join(cache, s.folder)
		if err := os.RemoveAll(dir); err != nil {
			return programs{}, err
		}
		if err := s.supply(ctx, dir, progress); err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		found, err := programsIn(filepath.Join(dir, "bin"))
		return found, errors.Join(err, os.WriteFile(filepath.Join(dir, complete), nil, 0o644))
	}
	return programs{}, fmt.Errorf("no control plane in K8S_BIN or PATH, and none could be made: %w", failures)
}

// lockFolder keeps labs that start together from filling the cache at once.
func lockFolder(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	locked := make(chan error, 1)
	go func() { locked <- syscall.Flock(int(folder.Fd()), syscall.LOCK_EX) }()
	select {
	case err = <-locked:
	case <-ctx.Done():
		go func() { <-locked; folder.Close() }()
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return func() { folder.Close() }, nil
}

func install(ctx context.Context, dir string, progress io.Writer) error {
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return err
	}
	fmt.Fprintf(progress, "Installing Kubernetes %s and etcd from conda-forge into %s. This happens once.\n", condaVersion, dir)
	return runToEnd(ctx, exec.Command(micromamba, "create", "--yes", "--quiet", "--prefix", dir,
		"--override-channels", "--channel", "conda-forge", "kubernetes-server="+condaVersion, "etcd"))
}

func build(ctx context.Context, dir string, progress io.Writer) error {
	fmt.Fprintf(progress, "Building Kubernetes %s and etcd into %s. This happens once and takes several minutes.\n", builtVersion, dir)
	bin := filepath.Join(dir, "bin")
	err := errors.Join(os.MkdirAll(bin, 0o755),
		os.WriteFile(filepath.Join(dir, "go.mod"), pinnedModule, 0o644), os.WriteFile(filepath.Join(dir, "go.sum"), pinnedSums, 0o644))
	if err != nil {
		return err
	}
	const stamp = " -X k8s.io/component-base/version."
	parts := strings.Split(builtVersion, ".")
	command := exec.Command("go", "build", "-buildvcs=false", "-o", bin+string(filepath.Separator),
		"-ldflags=-s -w"+stamp+"gitVersion=v"+builtVersion+stamp+"gitMajor="+parts[0]+stamp+"gitMinor="+parts[1], "tool")
	command.Dir, command.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if err := runToEnd(ctx, command); err != nil {
		return err
	}
	return os.Rename(filepath.Join(bin, "server"), filepath.Join(bin, "etcd"))
}

func runToEnd(ctx context.Context, command *exec.Cmd) error {
	log, err := os.CreateTemp("", "noderota-lab-*.log")
	if err != nil {
		return err
	}
	defer os.Remove(log.Name())
	defer log.Close()
	process, err := StartProcess(command, log.Name())
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		process.Kill()
		return ctx.Err()
	case <-process.Exited():
	}
	if !command.ProcessState.Success() {
		return fmt.Errorf("%s: %s:\n%s", filepath.Base(command.Path), command.ProcessState, process.LogTail())
	}
	return nil
}
