package node

import (
	"fmt"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/turn"
)

// Summary is what gates and the queue need of a Node. Heartbeats do not change it.
type Summary struct {
	workload.Site
	UID                           types.UID
	Ready, Cordoned, ControlPlane bool
	// Leaving nodes are being removed; Retiring ones, by `noderota drain`.
	Leaving, Retiring bool
	// Barred says why the node takes no new turn, if it does not.
	Barred string
	// Phase is turn.Failed for a record that cannot be read on a node labelled as out.
	Phase       turn.Phase
	QueuedSince time.Time
	Aside       bool
	// Blocked is what a waiting node has announced.
	Blocked  turn.Block
	Unlocked bool
	// RetirementQueued says that `noderota drain` waits for a slot for it.
	RetirementQueued bool
}

// Summarize trims a Node.
func Summarize(n *corev1.Node) Summary {
	record, err := RecordOf(n)
	if _, out := n.Labels[PhaseLabel]; err != nil && out {
		record.Phase = turn.Failed
	}
	s := SummarizeWith(n, record)
	// Thousands of summaries are kept at once, and most labels are the same on all of them.
	s.Labels = make(map[string]string, len(n.Labels))
	for key, value := range n.Labels {
		s.Labels[unique.Make(key).Value()] = unique.Make(value).Value()
	}
	return s
}

// SummarizeWith is Summarize for a Node whose record has been read.
func SummarizeWith(n *corev1.Node, record turn.Record) Summary {
	s := Summary{Site: workload.SiteOf(n), UID: n.UID, Cordoned: n.Spec.Unschedulable, Barred: Leaving(n)}
	if s.Leaving = s.Barred != ""; !s.Leaving && switchedOn(n.Labels, ExcludeLabel) {
		s.Barred = "the node has the label " + ExcludeLabel
	}
	s.Ready, _ = Readiness(n)
	_, controlPlane := n.Labels[controlPlaneRole]
	_, master := n.Labels[masterRole]
	s.ControlPlane = controlPlane || master
	s.Phase, s.QueuedSince, s.Aside, s.Unlocked = record.Phase, record.Queue.Since, record.Queue.Aside, record.Unlocked
	if record.Phase == turn.Waiting {
		s.Blocked = record.Blocked
	}
	if retirement, retiring := RetirementOf(n); retiring {
		s.Retiring, s.RetirementQueued, s.QueuedSince = true, retirement.Queued, retirement.Since
	}
	return s
}

// NeedsSlot tells whether the node's own record says that it is in a turn.
func (s Summary) NeedsSlot() bool { return s.Phase.IsOut() && !s.Unlocked }

// Waits tells whether the node wants a slot, now or once a reason of its own has passed.
func (s Summary) Waits() bool { return s.Phase == turn.Waiting || s.RetirementQueued }

// Contends tells whether the node could use a slot now.
func (s Summary) Contends() bool {
	return s.Ready && (s.RetirementQueued || (s.Phase == turn.Waiting && !s.Aside && s.Barred == ""))
}

// QueueName is the name under which the node waits.
func (s Summary) QueueName() string { return QueueName(s.Name, s.RetirementQueued) }

// QueueName is the node's own name for its agent. `noderota drain` has another, so that neither answers for the other.
func QueueName(name string, retirement bool) string {
	if retirement {
		return "drain/" + name
	}
	return name
}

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

// Readiness reads the Ready condition.
func Readiness(n *corev1.Node) (ready bool, heartbeat time.Time) {
	for _, condition := range n.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue, condition.LastHeartbeatTime.UTC()
		}
	}
	return false, time.Time{}
}

// Slim drops the large parts of a Node that noderota never reads.
func Slim(n *corev1.Node) *corev1.Node {
	n.ManagedFields, n.Status.Images = nil, nil
	return n
}

// Leaving says who is removing the node from the cluster, if anyone is.
func Leaving(n *corev1.Node) string {
	if _, retiring := n.Annotations[RetiringAnnotation]; retiring {
		return "the node is being retired (" + RetiringAnnotation + ")"
	}
	if n.DeletionTimestamp != nil {
		return "the node is being deleted"
	}
	for _, taint := range n.Spec.Taints {
		if IsRemovalTaint(taint) {
			return "an autoscaler is removing the node (taint " + taint.Key + ")"
		}
	}
	return ""
}

// IsRemovalTaint knows the taints by which autoscalers mark a node that they are removing.
func IsRemovalTaint(taint corev1.Taint) bool {
	return taint.Key == autoscalerRemoving || taint.Key == karpenterRemoving
}

// switchedOn takes any value but "false" as yes, since each switch makes noderota do less.
func switchedOn(keys map[string]string, key string) bool {
	value, found := keys[key]
	return found && !strings.EqualFold(strings.TrimSpace(value), "false")
}

// Deleted is the Summary of a Node that is gone.
func Deleted(name string) (s Summary) {
	s.Name = name
	return s
}
