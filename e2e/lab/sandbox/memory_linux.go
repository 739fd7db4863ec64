package sandbox

import (
	"fmt"
	"os"
	"strings"
)

// Memory is an agent's resident set, in bytes.
type Memory struct {
	// Anonymous is the part of Resident that is not the program's file.
	Resident, Anonymous int
	// Peak is the largest Resident of any boot.
	Peak int
	// AnonymousAtReboot is Anonymous at the last reboot command. The kernel keeps no peak of it.
	AnonymousAtReboot int
}

// Memory reads the agent's entry in the sandbox's own /proc.
func (h *Host) Memory() (Memory, error) {
	pid, err := os.ReadFile(h.path("run", "agent.pid"))
	if err != nil {
		return Memory{}, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.process == nil {
		return Memory{}, h.failure
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/root/proc/%s/status", h.process.PID(), strings.TrimSpace(string(pid))))
	if err != nil {
		return Memory{}, err
	}
	var m Memory
	for field, bytes := range map[string]*int{"VmRSS:": &m.Resident, "RssAnon:": &m.Anonymous, "VmHWM:": &m.Peak} {
		_, value, _ := strings.Cut(string(status), field)
		if _, err := fmt.Sscanf(value, "%d kB", bytes); err != nil {
			return Memory{}, fmt.Errorf("reading the agent's %s %w", field, err)
		}
		*bytes <<= 10
	}
	h.peak = max(h.peak, m.Peak)
	m.Peak, m.AnonymousAtReboot = h.peak, h.atReboot.Anonymous
	return m, nil
}
