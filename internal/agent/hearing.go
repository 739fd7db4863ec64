package agent

import (
	"time"

	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/rota"
	"github.com/noderota/noderota/internal/rota/lock"
)

// Listener is the watch behind Parts.Lease.
type Listener interface {
	Attend(lock.Attention)
	IsStale() bool
}

// hearing has the agent hear as much of the lock as its part in the roll needs.
type hearing struct {
	listener  Listener
	spread    float64
	attention lock.Attention
	// until is when time alone changes the attention.
	until time.Time
}

// tune may follow an observation that failed, after which the view has what there was.
func (h *hearing) tune(v *view) {
	wanted, until := rota.Attention(v.lock, v.summary, v.config.Policy, h.spread, v.now)
	switch {
	case v.self == nil || v.lockErr != nil || !lease.IsLabelled(v.lease, v.lock):
		wanted = lock.Close
	case h.attention == lock.Contending && !v.lock.Audience.IsOn():
		// Every change is for all, so a narrower selector would spare nothing.
		wanted = lock.Contending
	}
	h.attention, h.until = wanted, until
	h.listener.Attend(wanted)
}
