package lock

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// HolderFor is the entry that goes with a node's turn record.
func HolderFor(n *corev1.Node, record turn.Record, now time.Time, ttl time.Duration) Holder {
	h := Holder{
		Node: n.Name, UID: n.UID, Kind: Reboot, Since: now, Renewed: now, TTL: ttl,
		Deadline: record.Deadline, Boot: record.Reboot.From, Metadata: Metadata{Unschedulable: n.Spec.Unschedulable},
	}
	if record.Unschedulable != nil {
		h.Metadata.Unschedulable = *record.Unschedulable
	}
	if record.Phase == turn.Failed {
		h.Failure = record.Blocked.Reason
	}
	return h
}

// Rebuild makes a lost lock anew from the records on the nodes that carry node.PhaseLabel.
func Rebuild(labelled []*corev1.Node, now time.Time, ttl time.Duration) State {
	var s State
	for _, n := range labelled {
		record, err := node.RecordOf(n)
		if err != nil {
			record = turn.Record{Phase: turn.Failed, Blocked: turn.Block{Reason: err.Error()}}
		}
		if node.SummarizeWith(n, record).NeedsSlot() {
			s.Put(HolderFor(n, record, now, ttl))
		}
	}
	return s
}

// OverdueAt is when the holder's silence or deadline counts against it. It is zero for never.
func (h Holder) OverdueAt() time.Time {
	if silent := h.Renewed.Add(h.TTL); h.TTL > 0 && (h.Deadline.IsZero() || silent.Before(h.Deadline)) {
		return silent
	}
	return h.Deadline
}

// Trouble says why the holder is a failed node by now, whether or not that is written down yet.
func (h Holder) Trouble(now time.Time) string {
	switch overdue := h.OverdueAt(); {
	case h.Failure != "":
		return h.Failure
	case overdue.IsZero() || now.Before(overdue):
		return ""
	case overdue.Equal(h.Deadline):
		return "it was not back by " + moment.Stamp(h.Deadline)
	default:
		return "it has not renewed the lock since " + moment.Stamp(h.Renewed) + " (--lock-ttl)"
	}
}

// Expire writes down what time has done to the holders, going by their own timestamps.
func (s *State) Expire(now time.Time) {
	for _, h := range slices.Clone(s.Holders) {
		s.ExpireHolder(h, now)
	}
}

// ExpireHolder is Expire for one holder. It tells whether that became a failed node just now.
func (s *State) ExpireHolder(h Holder, now time.Time) (failed bool) {
	switch trouble := h.Trouble(now); {
	case trouble == h.Failure:
	case h.Kind == Retire:
		s.Release(h.Node)
	default:
		h.Failure, failed = trouble, true
		s.Put(h)
	}
	return failed
}
