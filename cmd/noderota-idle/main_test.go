//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"
)

func TestIdleIsSmallCopiesItselfAndStopsOnAnySignal(t *testing.T) {
	folder := t.TempDir()
	program, copied := filepath.Join(folder, "built"), filepath.Join(folder, "copy")
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", program, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	copyIt := func() {
		if output, err := exec.Command("sh", "-c", `umask 077; exec "$0" copy "$1"`, program, copied).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	copyIt()
	if info, err := os.Stat(copied); err != nil || info.Size() >= 3<<20 || info.Mode() != 0o755 {
		t.Fatalf("the copy is %+v, %v", info, err)
	}

	const systemdStop = syscall.Signal(37)
	for _, stop := range []syscall.Signal{syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGWINCH, systemdStop} {
		idle := exec.CommandContext(t.Context(), copied)
		if err := idle.Start(); err != nil {
			t.Fatal(err)
		}
		awaitSleep(t, idle.Process.Pid)
		copyIt()
		if err := idle.Process.Signal(stop); err != nil {
			t.Fatal(err)
		}
		giveUp := time.AfterFunc(time.Minute, func() { _ = idle.Process.Kill() })
		if err := idle.Wait(); err != nil {
			t.Errorf("after %s: %v", stop, err)
		}
		giveUp.Stop()
	}

	for _, args := range [][]string{{"copy", filepath.Join(folder, "absent", "copy")}, {"what"}} {
		if output, err := exec.Command(program, args...).CombinedOutput(); err == nil || len(output) == 0 {
			t.Errorf("%v: got %v and %q", args, err, output)
		}
	}
}

// awaitSleep returns once all threads sleep and none has run since the last look, for the handlers are then in place.
func awaitSleep(t *testing.T, pid int) {
	t.Helper()
	activity := regexp.MustCompile(`State:\s+\w|ctxt_switches:\s+\d+`)
	awake := regexp.MustCompile(`State:\s+[^S\s]`)
	last := ""
	for range 600 {
		time.Sleep(100 * time.Millisecond)
		threads, _ := filepath.Glob(filepath.Join("/proc", strconv.Itoa(pid), "task", "*", "status"))
		now := ""
		for _, thread := range threads {
			status, _ := os.ReadFile(thread)
			now += fmt.Sprintf("%s", activity.FindAll(status, -1))
		}
		if now == last && !awake.MatchString(now) {
			return
		}
		last = now
	}
	t.Fatal("the program does not come to rest")
}
