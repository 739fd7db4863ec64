package sandbox

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// The user and mount namespaces keep the script's mounts from the machine, should its check ever break.
func TestNothingRunsWithoutAPIDNamespace(t *testing.T) {
	command := exec.Command("/bin/sh", "-c", initScript, "init", "echo", "the agent ran")
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
	}
	output, err := command.CombinedOutput()
	if err == nil || strings.TrimSpace(string(output)) != "the sandbox has no PID namespace of its own" {
		t.Errorf("it ended with %v and said %q", err, output)
	}
}
