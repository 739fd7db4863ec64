package host

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const hostMounts = "/proc/1/ns/mnt"

// inHostMounts compares a mount's id, which no two namespaces share. Reading the namespace's
// own link would take the right to trace PID 1.
func inHostMounts() (bool, error) {
	theirs, err := firstMountID("/proc/1/mountinfo")
	if err != nil {
		return false, err
	}
	ours, err := firstMountID("/proc/self/mountinfo")
	return ours == theirs, err
}

func firstMountID(path string) (id int, err error) {
	table, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer table.Close()
	_, err = fmt.Fscan(table, &id)
	return id, err
}

// withHostMounts calls work on a thread that sees the host's files. So do the processes it starts.
func withHostMounts(work func() error) error {
	inside, err := inHostMounts()
	if err != nil {
		return fmt.Errorf("finding the host's mount namespace: %w", err)
	}
	if inside {
		return work()
	}
	return onDisposableThread(func() error {
		if err := enterHostMounts(); err != nil {
			return fmt.Errorf("entering the host's mount namespace: %w", err)
		}
		return work()
	})
}

func enterHostMounts() error {
	namespace, err := os.Open(hostMounts)
	if err != nil {
		return err
	}
	defer namespace.Close()
	// The kernel refuses a thread that shares its root and working directory with others.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS)
}

// onDisposableThread relies on Go ending a thread whose goroutine ends while locked to it.
func onDisposableThread(work func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- work()
			return
		}
		// The main thread never ends, and /proc/self describes it. Holding it forces the choice of another.
		defer runtime.UnlockOSThread()
		result <- onDisposableThread(work)
	}()
	return <-result
}
