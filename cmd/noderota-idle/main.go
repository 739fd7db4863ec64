//go:build unix

// Command noderota-idle only waits. The pre-puller runs it in each image, so an image needs no shell.
//
//	noderota-idle            waits for a signal, then exits 0
//	noderota-idle copy PATH  copies this program to PATH
package main

import (
	"os"
	"os/signal"
	"syscall"
)

func main() {
	switch args := os.Args[1:]; {
	case len(args) == 0:
		awaitStop()
	case len(args) == 2 && args[0] == "copy":
		if err := copySelf(args[1]); err != nil {
			_, _ = os.Stderr.WriteString("noderota-idle: " + err.Error() + "\n")
			os.Exit(1)
		}
	default:
		_, _ = os.Stderr.WriteString("usage: noderota-idle [copy PATH]\n")
		os.Exit(2)
	}
}

// awaitStop takes any signal as the order to stop, because each image names its own:
// SIGQUIT for nginx, SIGWINCH for httpd, SIGRTMIN+3 for systemd.
func awaitStop() {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals)
	for received := range signals {
		// These come from the Go runtime, a child, or the thaw of a paused container.
		if received != syscall.SIGURG && received != syscall.SIGCHLD && received != syscall.SIGCONT {
			return
		}
	}
}

// copySelf ends with a rename: after a node's reboot the copy exists already, and may be running.
func copySelf(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	draft := path + ".new"
	if err := os.WriteFile(draft, program, 0o755); err != nil {
		return err
	}
	// Whatever the umask, every user must be able to run it.
	if err := os.Chmod(draft, 0o755); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
