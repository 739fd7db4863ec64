// Package release builds the last release from git history, so that tests can run it beside the current code.
//
// The files under testdata are added to its source. They replace its agent command with one that has only a
// simulated host, so the program cannot reboot a machine.
package release

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/noderota/noderota/e2e/lab"
)

// Commit is the release that the current code must stay compatible with.
const Commit = "050288c"

//go:embed testdata
var additions embed.FS

// Release is the source of Commit in a temporary folder, and the program that was built from it.
type Release struct {
	// Commands holds what each command offers, by its name.
	Commands map[string]Surface

	dir string
}

// Surface is what users of a command may rely on.
type Surface struct {
	// Flags has one argument for each flag, hidden ones included, and one for each shorthand.
	Flags []string
	// JSONKeys has all that -o json can print, in the form ".nodes[].name string".
	JSONKeys []string
}

// Build needs git, tar and go. Close removes what it made.
func Build(ctx context.Context) (*Release, error) {
	dir, err := os.MkdirTemp("", "noderota-release-")
	if err != nil {
		return nil, err
	}
	r := &Release{dir: dir}
	for _, step := range []func(context.Context) error{r.unpack, r.compile, r.describe} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("building the release %s: %w", Commit, err), r.Close())
		}
	}
	return r, nil
}

func (r *Release) unpack(ctx context.Context) error {
	checkout, err := lab.CheckoutPath(".")
	if err != nil {
		return err
	}
	archive := r.Path("source.tar")
	if err := runIn(ctx, checkout, "git", "archive", "--output", archive, Commit); err != nil {
		return fmt.Errorf("this needs the git history; in a shallow clone, run `git fetch --unshallow`: %w", err)
	}
	added, err := fs.Sub(additions, "testdata")
	if err != nil {
		return err
	}
	return errors.Join(runIn(ctx, r.dir, "tar", "-xf", archive), os.CopyFS(r.dir, added))
}

// compile uses the race detector if this program does, since the dependencies are then in the build cache.
func (r *Release) compile(ctx context.Context) error {
	build, _ := debug.ReadBuildInfo()
	race := slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	return runIn(ctx, r.dir, "go", "build", fmt.Sprint("-race=", race), "-buildvcs=false", "-ldflags=-s -w", "-o", "noderota", "./cmd/noderota-lab")
}

func (r *Release) describe(ctx context.Context) error {
	output, err := r.Command(ctx, "describe").Output()
	if err != nil {
		return err
	}
	return json.Unmarshal(output, &r.Commands)
}

func runIn(ctx context.Context, dir, program string, args ...string) error {
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}

// Path finds a file of the release's source, such as deploy/noderota.yaml.
func (r *Release) Path(file string) string { return filepath.Join(r.dir, file) }

// Command runs the program with none of this process's variables. The end of ctx sends it SIGTERM.
func (r *Release) Command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, r.Path("noderota"), args...)
	// By default the race detector sleeps for a second at each exit.
	command.Env = []string{"HOME=" + r.dir, "GORACE=atexit_sleep_ms=0"}
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	return command
}

// Close removes the source and the program.
func (r *Release) Close() error { return os.RemoveAll(r.dir) }
