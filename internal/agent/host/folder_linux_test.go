package host

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// files are a host's, by path. "-> TARGET" is a link.
type files map[string]string

// folderHost is a host whose root is a folder, with a name short enough for a socket in it.
func folderHost(t *testing.T, content files) view {
	t.Helper()
	root, err := os.MkdirTemp("", "host")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(root)) })
	v := view{root: root, proc: "/proc"}
	put(t, v, content)
	return v
}

func put(t *testing.T, v view, content files) {
	t.Helper()
	for name, text := range content {
		path := filepath.Join(v.root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.RemoveAll(path))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o600))
		}
	}
}

// verdict is "due: REASON", "not due" or "error: ERROR".
func verdict(t *testing.T, s sentinel) string {
	t.Helper()
	m := machine{sentinel: s}
	due, err := m.RebootRequired(t.Context())
	reason := m.RebootReason(t.Context())
	switch {
	case due && err == nil:
		return "due: " + reason
	case due || reason != "":
		return fmt.Sprintf("a mix of %t, %q and %v", due, reason, err)
	case err != nil:
		return "error: " + err.Error()
	default:
		return "not due"
	}
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

const lockerRole = "locker"

// lock has another process take a "read" or "write" lock as dpkg and rpm do.
func lock(t *testing.T, v view, name, kind string) (pid int, release func()) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(v.path(name)), 0o700))
	locker := exec.Command("/proc/self/exe", v.path(name), kind)
	locker.Env = []string{roleVariable + "=" + lockerRole}
	return startUntilLine(t, locker)
}

// startUntilLine returns once the process has printed a line.
func startUntilLine(t *testing.T, process *exec.Cmd) (pid int, stop func()) {
	t.Helper()
	_, err := process.StdinPipe()
	must(t, err)
	output, err := process.StdoutPipe()
	must(t, err)
	must(t, process.Start())
	stop = func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	t.Cleanup(stop)
	_, err = bufio.NewReader(output).ReadString('\n')
	must(t, err)
	return process.Process.Pid, stop
}

func holdLock(path string, write bool) {
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	if write {
		lock.Type = unix.F_WRLCK
	}
	file, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT, 0o600)
	if err != nil || unix.FcntlFlock(uintptr(file), unix.F_SETLK, &lock) != nil {
		os.Exit(1)
	}
	_ = os.WriteFile("/proc/self/comm", []byte("apt-get"), 0)
	fmt.Println("locked")
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}
