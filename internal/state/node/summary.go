package node

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/demand"
	"github.com/noderota/noderota/internal/state/workload"
	"github.com/noderota/noderota/internal/turn"
)

// Summary is what gates and the queue need of a Node. Heartbeats do not change it.
type Summary struct {
	workload.Site
	UID                           types.UID
	Ready, Cordoned, ControlPlane bool
	// Leaving nodes are being removed; Retiring ones, by `noderota drain`.
	Leaving, Retiring bool
	// Dismissed nodes are leaving for a reason that is not their health, so their deletion is no loss. Parked ones are powered off.
	Dismissed, Parked bool
	// Machine tells the hardware from another that gets the same name. Safeguards is as in turn.Notes.
	Machine, Safeguards string
	Requested           bool
	// Hold says that the node's turn is, or will be, a hold. Urgent turns go first, and skip the calendar and the alerts.
	Hold, Urgent bool
	// Released says that the node is held no more, and its agent has yet to see that.
	Released bool
	// CordonedBlocked says that the cordon is that of --cordon-blocked. PodsBlockSince is as in turn.Queue.
	CordonedBlocked bool
	PodsBlockSince  time.Time
	System          System
	// HeldSince and Obstacle are as in turn.Queue.
	HeldSince   turn.HeldSince
	Obstacle    turn.Obstacle
	Allocatable corev1.ResourceList
	// Moving are the workloads whose pods a drain has just evicted, or is about to.
	Moving []workload.Moved
	// Maintenance is what someone else is doing to the node, if they have said so.
	Maintenance string
	// Lock names the install that the node belongs to, if that is known.
	Lock string
	// Checked is zero unless the stamp is from this boot.
	Checked Stamp
	Health  Health
	// ExcludedFromBalancers is the label's meaning. OutsideBalancersUntil is when they will have the node back after a turn.
	ExcludedFromBalancers bool
	OutsideBalancersUntil time.Time
	// Barred says why the node takes no new turn, if it does not.
	Barred string
	// Skip may have ended.
	Skip *Skip
	// Phase is turn.Failed for a record that is missing or cannot be read on a node labelled as out.
	Phase                 turn.Phase
	QueuedSince, DueSince time.Time
	// GaveWay says that its own agent has found a gate closed when it was offered a slot.
	Aside, GaveWay bool
	// Blocked is what a waiting node has announced.
	Blocked  turn.Block
	Unlocked bool
	// RetirementQueued says that `noderota drain` waits for a slot for it, and Drained that it has emptied it.
	RetirementQueued, Drained bool
}

// System is what a node has booted.
type System struct{ Kernel, OSImage string }

func (s System) String() string { return s.OSImage + ", " + s.Kernel }

// Summarize trims a Node.
func Summarize(n *corev1.Node) Summary {
	record, _ := RecordOf(n)
	return SummarizeStored(n, record, NotesOf(n))
}

// SummarizeStored is Summarize for a caller that needs the answers of RecordOf and NotesOf too.
func SummarizeStored(n *corev1.Node, record turn.Record, notes turn.Notes) Summary {
	if _, out := n.Labels[PhaseLabel]; out && record.Phase == turn.Idle {
		record.Phase = turn.Failed
	}
	s := SummarizeWith(n, record, notes)
	// Thousands of summaries are kept at once, and most labels are the same on all of them.
	s.Labels = make(map[string]string, len(n.Labels))
	for key, value := range n.Labels {
		s.Labels[unique.Make(key).Value()] = unique.Make(value).Value()
	}
	return s
}

// SummarizeWith is Summarize for a Node whose annotations have been read.
func SummarizeWith(n *corev1.Node, record turn.Record, notes turn.Notes) Summary {
	s := Summary{Site: workload.SiteOf(n), UID: n.UID, Cordoned: n.Spec.Unschedulable, Barred: Leaving(n)}
	if s.Leaving = s.Barred != ""; !s.Leaving && switchedOn(n.Labels, ExcludeLabel) {
		s.Barred = "the node has the label " + ExcludeLabel
	}
	s.Ready, _ = Readiness(n)
	s.ControlPlane = switchedOn(n.Labels, controlPlaneRole) || switchedOn(n.Labels, masterRole) || switchedOn(n.Labels, etcdRole)
	s.Requested, s.Dismissed = RequestOf(n) != nil, IsRetiring(n) || (notes.Probation.Dismissed && HasRemovalTaint(n.Spec.Taints))
	s.Parked = !s.Ready && slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == shutdownTaint })
	s.Machine, s.Safeguards = n.Status.NodeInfo.SystemUUID, notes.Safeguards
	if s.Dismissed && !IsRetiring(n) && !record.Phase.IsOut() {
		// Whoever is removing it has switched it off.
		s.Health.Fault = ""
	}
	s.Maintenance, s.Skip = MaintenanceOf(n), SkipOf(n)
	s.System, s.DueSince = System{n.Status.NodeInfo.KernelVersion, n.Status.NodeInfo.OSImage}, record.Queue.DueSince
	s.CordonedBlocked, s.PodsBlockSince = record.CordonedBlocked, record.Queue.PodsBlockSince
	s.HeldSince, s.Obstacle, s.Allocatable = record.Queue.HeldSince, record.Queue.Obstacle, n.Status.Allocatable
	if hold := record.HoldInEffect(HoldOf(n), RequestOf(n)); hold != nil {
		s.Hold, s.Urgent = true, hold.Urgent
	} else if record.Hold != nil && record.Phase.IsOut() {
		s.Hold, s.Released = true, record.Phase == turn.Held
	} else if s.Requested {
		s.Urgent = demand.ParseRequest(*RequestOf(n)).Urgent
	}
	if stamp := StampOf(n); stamp.Boot == n.Status.NodeInfo.BootID {
		s.Checked = stamp
	}
	s.GaveWay = record.Phase == turn.Waiting && record.Queue.GaveWay > 0
	s.Lock, s.Health = notes.Lock, healthOf(n, record, notes)
	if record.Phase != turn.Idle {
		s.Lock = record.Lock
	}
	s.ExcludedFromBalancers, s.OutsideBalancersUntil = ExcludedFromBalancers(n), notes.OutsideBalancersUntil
	s.Phase, s.QueuedSince, s.Aside, s.Unlocked = record.Phase, record.Queue.Since, record.Queue.Aside, record.Unlocked
	if record.Phase == turn.Waiting {
		s.Blocked = record.Blocked
	}
	if record.Phase == turn.Draining || record.Phase == turn.Rebooting {
		s.Moving = record.Moved
	}
	if retirement, retiring := RetirementOf(n); retiring {
		s.Retiring, s.RetirementQueued, s.Drained, s.QueuedSince = true, retirement.Queued, retirement.Drained, retirement.Since
		s.Moving = slices.Concat(s.Moving, retirement.Moved)
	}
	return s
}

// NeedsSlot tells whether the node's own record says that it is in a turn.
func (s Summary) NeedsSlot() bool { return s.Phase.IsOut() && !s.Unlocked }

// IsExcluded reports a node that has ExcludeLabel, and is not leaving.
func (s Summary) IsExcluded() bool { return s.Barred != "" && !s.Leaving }

// CordonedByOthers is for a node that is not out.
func (s Summary) CordonedByOthers() bool { return s.Cordoned && !s.CordonedBlocked }

// Waits tells whether the node wants a slot, now or once a reason of its own has passed.
func (s Summary) Waits() bool { return s.Phase == turn.Waiting || s.RetirementQueued }

// WaitsForWindow tells whether the node stands aside because its window was closed when it last looked.
func (s Summary) WaitsForWindow() bool { return s.Aside && s.Blocked.Gate == turn.GateWindow }

// Contends tells whether the node could use a slot now.
func (s Summary) Contends() bool {
	return (s.Ready || s.SeeksCure() || s.Hold) && (s.RetirementQueued || (s.Phase == turn.Waiting && !s.Aside && s.Barred == ""))
}

// SeeksCure reports an unhealthy node whose reboot or hold someone has asked for. It goes first, since it halts all others.
func (s Summary) SeeksCure() bool {
	return (s.Health.Fault != "" || s.Health.Failed) && (s.Requested || s.Hold)
}

// Work is what the node's next turn is for.
func (s Summary) Work() demand.Work {
	switch {
	case s.RetirementQueued:
		return demand.Retirement
	case s.Hold:
		return demand.Maintenance
	}
	return demand.Reboot
}

// QueueName is the name under which the node waits.
func (s Summary) QueueName() string { return QueueName(s.Name, s.RetirementQueued) }

// QueueName is the node's own name for its agent. `noderota drain` has another, so that neither answers for the other.
func QueueName(name string, retirement bool) string {
	if retirement {
		return retirementPrefix + name
	}
	return name
}

// NameInQueue is the Node's name in a QueueName.
func NameInQueue(queueName string) string { return strings.TrimPrefix(queueName, retirementPrefix) }

const retirementPrefix = "drain/"

// RecordOf reads the turn record. A node without one is idle.
func RecordOf(n *corev1.Node) (turn.Record, error) {
	stored, found := n.Annotations[TurnAnnotation]
	if !found {
		return turn.Record{Phase: turn.Idle}, nil
	}
	record, err := turn.ParseRecord(stored)
	if err != nil {
		return turn.Record{Phase: turn.Idle}, fmt.Errorf("the annotation %s on node %s cannot be read: %w", TurnAnnotation, n.Name, err)
	}
	return record, nil
}

// NotesOf reads what the node carries between turns.
func NotesOf(n *corev1.Node) turn.Notes { return turn.ParseNotes(n.Annotations[NotesAnnotation]) }

// Readiness reads the Ready condition.
func Readiness(n *corev1.Node) (ready bool, heartbeat time.Time) {
	condition := readyCondition(n)
	return condition.Status == corev1.ConditionTrue, condition.LastHeartbeatTime.UTC()
}

func readyCondition(n *corev1.Node) corev1.NodeCondition {
	for _, condition := range n.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// Slim drops the large parts of a Node that noderota never reads.
func Slim(n *corev1.Node) *corev1.Node {
	n.ManagedFields, n.Status.Images = nil, nil
	return n
}

// Deleted is the Summary of a Node that is gone.
func Deleted(name string) (s Summary) {
	s.Name = name
	return s
}
