package host

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// These checks only look: they send no signal and enter no namespace.

func checkHostPID() error {
	name, _ := os.ReadFile("/proc/1/comm")
	if os.Getpid() == 1 || strings.TrimSpace(string(name)) == "pause" {
		return errors.New("PID 1 is not the host's; the pod needs hostPID: true")
	}
	return nil
}

func checkSignal() error {
	if err := checkHostPID(); err != nil {
		return err
	}
	var owner unix.Stat_t
	if err := unix.Stat("/proc/1", &owner); err != nil {
		return fmt.Errorf("cannot see PID 1: %w", err)
	}
	if int(owner.Uid) != os.Geteuid() && !hasCapability(unix.CAP_KILL) {
		return errors.New("may not signal PID 1; the container needs the capability KILL")
	}
	return nil
}

func checkCommands() error {
	if err := checkHostPID(); err != nil {
		return err
	}
	if inside, _ := inHostMounts(); !inside && !mayEnterHostMounts() {
		return errors.New("may not enter the host's mount namespace; the container needs privileged: true")
	}
	return nil
}

func mayEnterHostMounts() bool {
	_, err := os.Readlink(hostMounts)
	return err == nil && hasCapability(unix.CAP_SYS_ADMIN) && hasCapability(unix.CAP_SYS_CHROOT)
}

func hasCapability(capability int) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[capability/32].Effective&(1<<(capability%32)) != 0
}
