package node

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/health"
	"github.com/noderota/noderota/internal/turn"
)

// KeepsCordon reports whether someone has asked that the node stay cordoned.
func KeepsCordon(n *corev1.Node) bool {
	return switchedOn(n.Annotations, KeepCordonedKey) || switchedOn(n.Labels, KeepCordonedKey)
}

// RequestOf is the value of the request for a reboot, and nil if there is none.
func RequestOf(n *corev1.Node) *string {
	if !switchedOn(n.Annotations, RequestAnnotation) {
		return nil
	}
	return new(n.Annotations[RequestAnnotation])
}

// Leaving says who is removing the node from the cluster, if anyone is.
func Leaving(n *corev1.Node) string {
	switch i := slices.IndexFunc(n.Spec.Taints, health.IsRemovalTaint); {
	case switchedOn(n.Annotations, RetiringAnnotation):
		return "the node is being retired (" + RetiringAnnotation + ")"
	case n.DeletionTimestamp != nil:
		return "the node is being deleted"
	case i >= 0:
		return "an autoscaler is removing the node (taint " + n.Spec.Taints[i].Key + ")"
	}
	return ""
}

// RemainsOf tells what a Node without a record still shows of a turn. It is nil for nothing.
// Current is the host's boot.
func RemainsOf(n *corev1.Node, current turn.Boot) *turn.Remains {
	phase, labelled := n.Labels[PhaseLabel]
	left := n.Labels[corev1.LabelNodeExcludeBalancers] == ourBalancerValue
	if _, recorded := n.Annotations[TurnAnnotation]; recorded || (!labelled && !left) {
		return nil
	}
	var remains turn.Remains
	if left {
		remains.Marks = []turn.Mark{{Label: true, Key: corev1.LabelNodeExcludeBalancers, Ours: ourBalancerValue, Until: turn.UntilUncordon}}
	}
	if remains.Held = turn.Phase(phase) == turn.Held; remains.Held || turn.Phase(phase) == turn.Rebooting {
		remains.From = current
	}
	return &remains
}

// switchedOn takes any value but "false" as yes.
func switchedOn(keys map[string]string, key string) bool {
	value, found := keys[key]
	return found && !strings.EqualFold(strings.TrimSpace(value), "false")
}

// IsRetiring reports a node that a person has decided to remove.
func IsRetiring(n *corev1.Node) bool { return switchedOn(n.Annotations, RetiringAnnotation) }

// HasRemovalTaint does not say why the node is to go: it may be because it is dead.
func HasRemovalTaint(taints []corev1.Taint) bool {
	return slices.ContainsFunc(taints, health.IsRemovalTaint)
}
