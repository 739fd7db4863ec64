package fleet

import "time"

// SetBootTime says when the host booted, until its next boot. Call it before Start.
func (a *Agent) SetBootTime(at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bootedAt = at
}
