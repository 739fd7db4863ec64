package agent

import (
	"strings"

	"github.com/noderota/noderota/internal/agent/due"
	"github.com/noderota/noderota/internal/turn"
)

// judgeDue applies --max-uptime and --reboot-on-condition to what was just observed. It sends no request.
func (a *Agent) judgeDue() {
	s := a.store
	s.due = s.config.Due.Judge(due.Facts{Now: s.now, Booted: s.machine.BootTime(), Spread: spreadOf(s.name()), Conditions: s.self.Status.Conditions})
	a.alarm.set(s.due.At)
}

// withDue counts those as the sentinel, so that the loop guard and the probation cover them too.
func (v *view) withDue(f turn.Facts) turn.Facts {
	causes := v.due.Causes
	if len(causes) == 0 {
		return f
	}
	if f.Reason != "" {
		causes = append([]string{f.Reason}, causes...)
	}
	f.Survived = v.due.Survived && !f.Sentinel
	f.Sentinel, f.Reason = true, strings.Join(causes, ", ")
	return f
}
