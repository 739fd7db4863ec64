package lock

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// Holder is a node that is out.
type Holder struct {
	Node string    `json:"node"`
	UID  types.UID `json:"uid"`
	Kind Kind      `json:"kind"`
	// Owner tells one `noderota drain` from another.
	Owner   string    `json:"owner,omitempty"`
	Since   time.Time `json:"since"`
	Renewed time.Time `json:"renewed"`
	// TTL is how long the holder may be silent, in nanoseconds. 0 is for ever.
	TTL time.Duration `json:"ttl"`
	// Deadline is when the node counts as failed even so.
	Deadline time.Time `json:"deadline,omitzero"`
	Boot     turn.Boot `json:"boot,omitzero"`
	Metadata Metadata  `json:"metadata"`
	// Failure is why this is a failed node.
	Failure string `json:"failure,omitempty"`
	// Cures says that it has the reboot or the hold that someone has asked for since.
	Cures bool `json:"cures,omitempty"`
	// Dismissed says that the deletion of its Node would be no loss. Removed says that it got a removal taint too late for that.
	Dismissed bool `json:"dismissed,omitempty"`
	Removed   bool `json:"removed,omitempty"`
	// Machine is as in node.Summary. GoneAt is when its Node was found deleted.
	Machine string    `json:"machine,omitempty"`
	GoneAt  time.Time `json:"goneAt,omitzero"`
	// Pool is the one in which it took its slot. Canary says that its roll had proven nothing then.
	Pool   string `json:"pool,omitempty"`
	Canary bool   `json:"canary,omitempty"`
	// Hold marks a turn with no reboot of ours.
	Hold bool `json:"hold,omitempty"`
	// Held says that its node is drained and may be off. HeldUntil is the end of --for, and OverdueTold that people know it has passed.
	Held        bool      `json:"held,omitempty"`
	HeldUntil   time.Time `json:"heldUntil,omitzero"`
	OverdueTold bool      `json:"overdueTold,omitempty"`
}

// The lock has mostMoved workloads for each of its first mostWithMoved holders. A roll that is wider has proved its update.
const mostMoved, mostWithMoved = 20, 4

// Metadata mirrors the turn record. It counts only if someone removes that.
type Metadata struct {
	// Moved is the JSON of the first few workloads, and only while the host may be down: that is when clouds delete Nodes.
	Moved         string `json:"moved,omitempty"`
	Unschedulable bool   `json:"unschedulable"`
	// Marks is the JSON of those that the turn set before its cordon.
	Marks string `json:"marks,omitempty"`
	// HooksBegan is set once the turn has run a hook.
	HooksBegan time.Time `json:"hooksBegan,omitzero"`
}

// Kind says who looks after a holder.
type Kind string

const (
	// Reboot is an agent's turn. Its silence makes a failed node.
	Reboot Kind = "reboot"
	// Retire is a `noderota drain`. Its silence frees the slot.
	Retire Kind = "retire"
)

// HolderFor is the entry that goes with a node's turn record.
func HolderFor(n *corev1.Node, record turn.Record, now time.Time, ttl time.Duration) Holder {
	h := Holder{
		Node: n.Name, UID: n.UID, Kind: Reboot, Since: now, Renewed: now, TTL: ttl,
		Deadline: record.Deadline, Boot: record.Reboot.From, Metadata: Metadata{Unschedulable: n.Spec.Unschedulable},
	}
	h.Dismissed, h.Hold, h.Metadata.HooksBegan = node.IsRetiring(n), record.Hold != nil, record.Hooks.Began
	if record.MayGoDown() && len(record.Moved) > 0 {
		text, _ := json.Marshal(record.Moved[:min(len(record.Moved), mostMoved)]) // as for the marks
		h.Metadata.Moved = string(text)
	}
	h.Machine, h.Removed = n.Status.NodeInfo.SystemUUID, node.HasRemovalTaint(n.Spec.Taints)
	if record.Phase == turn.Held {
		h.Held, h.HeldUntil, h.TTL = true, record.HeldUntil(), 0
	}
	if marks := slices.DeleteFunc(slices.Clone(record.Marks), func(m turn.Mark) bool { return m.Until == turn.UntilUncordon }); len(marks) > 0 {
		text, _ := json.Marshal(marks) // strings cannot fail
		h.Metadata.Marks = string(text)
	}
	if record.Unschedulable != nil {
		h.Metadata.Unschedulable = *record.Unschedulable
	}
	if record.Phase == turn.Failed {
		h.Failure = record.Blocked.Reason
	} else if record.Cure != nil {
		h.Failure, h.Cures = record.Cure.Block.Reason, true
	}
	return h
}

// Complete adds what the entry knows of a turn whose record is gone.
func (h Holder) Complete(remains *turn.Remains) {
	var marks []turn.Mark
	_ = json.Unmarshal([]byte(h.Metadata.Marks), &marks) // without them, the marks stay on the Node
	remains.Unschedulable, remains.Marks, remains.From = &h.Metadata.Unschedulable, append(marks, remains.Marks...), h.Boot
	_ = json.Unmarshal([]byte(h.Metadata.Moved), &remains.Moved) // without them, only the node's own pods are judged
	remains.Held, remains.Began, remains.HooksBegan = h.Hold, h.Since, h.Metadata.HooksBegan
}

// IsAtRisk reports a holder between its reboot and its recovery.
func (h Holder) IsAtRisk() bool {
	return h.Boot != turn.Boot{} && !h.Dismissed && (h.Failure != "" || (!h.Deadline.IsZero() && !h.Held))
}

// IsBack reports a holder that has been healthy since its reboot, and that nobody has dismissed.
func (h Holder) IsBack() bool {
	return h.Boot != turn.Boot{} && !h.Dismissed && !h.Hold && !h.IsAtRisk()
}

// GoesOnAs reports a Node that the holder's own machine has registered anew in its reboot.
func (h Holder) GoesOnAs(n node.Summary) bool {
	return n.UID != "" && n.UID != h.UID && h.IsAtRisk() && !h.IsReplacedBy(n)
}

// IsReplacedBy is false where either machine is not known.
func (h Holder) IsReplacedBy(n node.Summary) bool {
	return h.Machine != "" && n.Machine != "" && h.Machine != n.Machine
}

// Recovered is the entry of a node that is out, made by someone who has only its Node.
func Recovered(n *corev1.Node, now time.Time, ttl time.Duration) Holder {
	record, err := node.RecordOf(n)
	if err != nil {
		record = turn.Record{Phase: turn.Failed, Blocked: turn.Block{Reason: err.Error()}}
	}
	h := HolderFor(n, record, now, ttl)
	// The node's own clock will say whether it has booted since.
	h.Since = moment.Sooner(now, record.Since)
	// Once its Node is deleted, nothing else says against which pool it counts.
	h.Pool = record.Terms.Pool
	if record.MayGoDown() && ttl > 0 {
		h.TTL = max(ttl, record.Deadline.Sub(now))
	}
	return h
}

// Rebuild makes a lost lock anew from the records on the nodes that carry node.PhaseLabel.
func Rebuild(name string, labelled []*corev1.Node, now time.Time, ttl time.Duration) State {
	s := State{Name: name}
	for _, n := range labelled {
		if record, err := node.RecordOf(n); err != nil || s.IsOut(node.SummarizeWith(n, record, turn.Notes{})) {
			s.Put(Recovered(n, now, ttl))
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
	case h.Held:
		return "its hold was released, and its agent was not back by " + moment.Stamp(h.Deadline) + " (--reboot-timeout)"
	case overdue.Equal(h.Deadline):
		return "it was not back by " + moment.Stamp(h.Deadline) + " (--reboot-timeout or --recovery-timeout)"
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
