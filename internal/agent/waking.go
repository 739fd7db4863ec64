package agent

import (
	"context"
	"time"

	"github.com/noderota/noderota/internal/rota"
)

// waking keeps the nodes that wait for a window from all acting at the moment when it opens.
type waking struct {
	cluster Cluster
	spread  float64
	// size is the number of nodes, as it was when this one began to wait.
	size     int
	counted  bool
	openedAt time.Time
}

// sleepsUntil is zero unless the node is to go on standing aside for a window that has opened.
func (w *waking) sleepsUntil(ctx context.Context, v *view) time.Time {
	self := v.summary
	if !self.WaitsForWindow() || self.Urgent {
		w.counted, w.openedAt = false, time.Time{}
		return time.Time{}
	}
	if _, closed := v.config.Gates.Calendar.Closed(v.now); closed {
		if w.openedAt = (time.Time{}); !w.counted {
			// Without a count the node wakes at once, which costs only requests.
			w.size, _ = w.cluster.CountNodes(ctx)
			w.counted = true
		}
		return time.Time{}
	}
	if w.openedAt.IsZero() {
		w.openedAt = v.now
	}
	if until := w.openedAt.Add(rota.WakeDelay(w.spread, w.size)); v.now.Before(until) && v.lock.Head.Node != self.Name {
		return until
	}
	return time.Time{}
}
