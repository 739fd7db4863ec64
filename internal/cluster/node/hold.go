package node

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/support/stored"
	"github.com/noderota/noderota/internal/turn"
)

// HoldOf is nil unless someone asks to hold the node. A value that was written by hand is the reason.
func HoldOf(n *corev1.Node) *turn.Hold {
	if !switchedOn(n.Annotations, HoldAnnotation) {
		return nil
	}
	hold, _, err := stored.Read[turn.Hold](n.Annotations[HoldAnnotation])
	if err != nil {
		return &turn.Hold{Reason: n.Annotations[HoldAnnotation]}
	}
	return &hold
}
