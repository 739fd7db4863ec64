package drain

import (
	"encoding/json"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/turn"
)

// mark is the value of node.RetiringAnnotation. It is written in one patch with what it undoes.
type mark struct {
	Since time.Time `json:"since"`
	// Unschedulable is the cordon that others gave the node.
	Unschedulable bool `json:"unschedulable"`
	Drained       bool `json:"drained,omitempty"`
}

// balancerValue tells our exclusion label from one that others have set.
const balancerValue = "noderota-retiring"

var errInTurn = errors.New("the node has begun a turn")

// markOf takes an annotation that it cannot read, such as one set by hand, to leave the cordon as it is.
func markOf(n *corev1.Node) (m mark, marked bool) {
	stored, marked := n.Annotations[node.RetiringAnnotation]
	if marked && (json.Unmarshal([]byte(stored), &m) != nil || m.Since.IsZero()) {
		m = mark{Unschedulable: n.Spec.Unschedulable}
	}
	return m, marked
}

func (m mark) store(n *corev1.Node) error {
	stored, err := json.Marshal(m)
	metav1.SetMetaDataAnnotation(&n.ObjectMeta, node.RetiringAnnotation, string(stored))
	return err
}

// turnsCordon returns the cordon that a turn found, while that turn's own cordon is on the node.
func turnsCordon(n *corev1.Node) (found, cordoning bool) {
	record, err := node.RecordOf(n)
	if err != nil || record.Unschedulable == nil || record.Recovery.Uncordoned {
		return false, false
	}
	return *record.Unschedulable, true
}

// setRetiring bars new turns and cordons. Only a failed node may be in a turn.
func setRetiring(n *corev1.Node, failed bool, now time.Time) error {
	m, marked := markOf(n)
	if !marked {
		if summary := node.Summarize(n); summary.IsOut() && summary.Phase != turn.Failed && !failed {
			return errInTurn
		}
		m.Unschedulable = n.Spec.Unschedulable
		if found, cordoning := turnsCordon(n); cordoning {
			m.Unschedulable = found
		}
	}
	if m.Since.IsZero() {
		m.Since = now.UTC().Truncate(time.Second)
	}
	m.Drained = m.Drained && n.Spec.Unschedulable
	n.Spec.Unschedulable = true
	return m.store(n)
}

// setDrained also takes the node out of load balancers. Any earlier, that would cut off pods
// that get their traffic only through their own node.
func setDrained(n *corev1.Node) error {
	m, marked := markOf(n)
	if !marked || !n.Spec.Unschedulable {
		return errors.New("its cordon was lifted")
	}
	if _, excluded := n.Labels[corev1.LabelNodeExcludeBalancers]; !excluded {
		metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelNodeExcludeBalancers, balancerValue)
	}
	m.Drained = true
	return m.store(n)
}

// unmark leaves the cordon of a failed node's turn to that turn.
func unmark(n *corev1.Node) error {
	m, marked := markOf(n)
	if !marked {
		return nil
	}
	if _, cordoning := turnsCordon(n); !m.Unschedulable && !cordoning && !node.KeepsCordon(n) {
		n.Spec.Unschedulable = false
	}
	if n.Labels[corev1.LabelNodeExcludeBalancers] == balancerValue {
		delete(n.Labels, corev1.LabelNodeExcludeBalancers)
	}
	delete(n.Annotations, node.RetiringAnnotation)
	return nil
}
