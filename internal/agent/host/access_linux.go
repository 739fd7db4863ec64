package host

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// checkAccess only looks: it sends no signal and enters no namespace.
func (m machine) checkAccess() error {
	if len(m.settings.SentinelCommand) > 0 {
		if err := m.checkCommand(m.settings.SentinelCommand[0]); err != nil {
			return fmt.Errorf("--reboot-sentinel-command: %w", err)
		}
	}
	if m.settings.ObserveOnly {
		return nil
	}
	var err error
	switch {
	case m.settings.Method == BySignal:
		err = checkSignal()
	case len(m.settings.Command) == 0:
		err = errors.New("there is no command")
	default:
		err = m.checkCommand(m.settings.Command[0])
	}
	if err != nil {
		return fmt.Errorf("--reboot-method=%s: %w", m.settings.Method, err)
	}
	return nil
}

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

func (m machine) checkCommand(program string) error {
	if err := checkHostPID(); err != nil {
		return err
	}
	root := "/"
	if inside, _ := inHostMounts(); !inside {
		if !mayEnterHostMounts() {
			return errors.New("may not enter the host's mount namespace; the container needs privileged: true")
		}
		root = "/proc/1/root/"
	}
	// Absolute links do not resolve from here, and the program may yet be installed: so only a warning.
	found := slices.ContainsFunc(candidates(program, hostPath()), func(path string) bool {
		_, err := os.Lstat(root + path)
		return err == nil
	})
	if !found {
		m.log.Warnf("%s was not found on the host", program)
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
