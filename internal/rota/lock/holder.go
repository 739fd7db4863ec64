package lock

import (
	"encoding/json"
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
	h.Dismissed = node.IsDismissed(n)
	if marks := slices.DeleteFunc(slices.Clone(record.Marks), func(m turn.Mark) bool { return m.Until == turn.UntilUncordon }); len(marks) > 0 {
		text, _ := json.Marshal(marks) // strings cannot fail
		h.Metadata.Marks = string(text)
	}
	if record.Unschedulable != nil {
		h.Metadata.Unschedulable = *record.Unschedulable
	}
	if record.Phase == turn.Failed {
		h.Failure = record.Blocked.Reason
	}
	return h
}

// Complete adds what the entry knows of a turn whose record is gone.
func (h Holder) Complete(remains *turn.Remains) {
	var marks []turn.Mark
	_ = json.Unmarshal([]byte(h.Metadata.Marks), &marks) // without them, the marks stay on the Node
	remains.Unschedulable, remains.Marks, remains.From = &h.Metadata.Unschedulable, append(marks, remains.Marks...), h.Boot
}

// IsAtRisk reports a holder between its reboot and its recovery.
func (h Holder) IsAtRisk() bool { return h.Boot != turn.Boot{} && !h.Deadline.IsZero() && !h.Dismissed }

// Rebuild makes a lost lock anew from the records on the nodes that carry node.PhaseLabel.
func Rebuild(name string, labelled []*corev1.Node, now time.Time, ttl time.Duration) State {
	s := State{Name: name}
	for _, n := range labelled {
		record, err := node.RecordOf(n)
		if err != nil {
			record = turn.Record{Phase: turn.Failed, Blocked: turn.Block{Reason: err.Error()}}
		}
		if s.IsOut(node.SummarizeWith(n, record, turn.Notes{})) {
			h := HolderFor(n, record, now, ttl)
			if record.MayGoDown() && ttl > 0 {
				h.TTL = max(ttl, record.Deadline.Sub(now))
			}
			s.Put(h)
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
