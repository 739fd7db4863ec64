package retire

import (
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/state/workload"
	"github.com/noderota/noderota/internal/turn"
)

// balancerValue tells our exclusion label from one that others have set.
// A value that it replaces, such as "false", is kept after a dot.
const balancerValue = "noderota-retiring"

var errInTurn = errors.New("the node has begun a turn")

// turnLiftsCordon tells whether a turn has cordoned the node, found no cordon before its own, and has yet to lift it.
func turnLiftsCordon(n *corev1.Node) bool {
	record, err := node.RecordOf(n)
	return err == nil && record.Unschedulable != nil && !*record.Unschedulable && !record.Recovery.Uncordoned
}

// MarkRetiring bars new turns and cordons. Only a failed node may be in a turn.
func MarkRetiring(n *corev1.Node, failed bool, now time.Time) error {
	m, marked := node.RetirementOf(n)
	if !marked {
		if summary := node.Summarize(n); summary.NeedsSlot() && summary.Phase != turn.Failed && !failed {
			return errInTurn
		}
		m.Unschedulable = n.Spec.Unschedulable && !turnLiftsCordon(n)
	}
	if m.Since.IsZero() {
		m.Since = now.UTC().Truncate(time.Second)
	}
	m.Drained = m.Drained && n.Spec.Unschedulable
	n.Spec.Unschedulable = true
	return m.Store(n)
}

// MarkDrained also takes the node out of load balancers. Any earlier, that would cut off pods
// that get their traffic only through their own node.
func MarkDrained(n *corev1.Node) error {
	m, marked := node.RetirementOf(n)
	if !marked || !n.Spec.Unschedulable {
		return errors.New("its cordon was lifted")
	}
	switch value, labelled := n.Labels[corev1.LabelNodeExcludeBalancers]; {
	case !node.CanLeaveBalancers(n):
	case labelled:
		n.Labels[corev1.LabelNodeExcludeBalancers] = balancerValue + "." + value
	default:
		metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelNodeExcludeBalancers, balancerValue)
	}
	m.Drained, m.Queued, m.Moved = true, false, nil
	return m.Store(n)
}

// MarkMoved adds workloads to those that an earlier run has noted, and returns them all.
func MarkMoved(n *corev1.Node, moved []workload.Moved) ([]workload.Moved, error) {
	m, marked := node.RetirementOf(n)
	if !marked {
		return nil, errors.New("its cordon was lifted")
	}
	for _, next := range moved {
		if !slices.ContainsFunc(m.Moved, func(noted workload.Moved) bool { return noted.Ref() == next.Ref() }) {
			m.Moved = append(m.Moved, next)
		}
	}
	return m.Moved, m.Store(n)
}

// MarkQueued shows whether the node waits for a lock slot.
func MarkQueued(n *corev1.Node, queued bool) error {
	m, marked := node.RetirementOf(n)
	if !marked {
		return nil
	}
	m.Queued = queued
	return m.Store(n)
}

// Unmark leaves the cordon of a failed node's turn to that turn.
func Unmark(n *corev1.Node) error {
	m, marked := node.RetirementOf(n)
	if !marked {
		return nil
	}
	if !m.Unschedulable && !turnLiftsCordon(n) && !node.KeepsCordon(n) {
		n.Spec.Unschedulable = false
	}
	if ours, found, replaced := strings.Cut(n.Labels[corev1.LabelNodeExcludeBalancers], "."); ours == balancerValue && replaced {
		n.Labels[corev1.LabelNodeExcludeBalancers] = found
	} else if ours == balancerValue {
		delete(n.Labels, corev1.LabelNodeExcludeBalancers)
	}
	delete(n.Annotations, node.RetiringAnnotation)
	return nil
}
