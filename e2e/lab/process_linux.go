package lab

import (
	"os/exec"
	"syscall"
)

// tieToParent also gives the child a process group of its own, so that Ctrl-C reaches only its owner.
func tieToParent(command *exec.Cmd) {
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
	command.SysProcAttr.Setpgid = true
}
