package node

import corev1 "k8s.io/api/core/v1"

// KeepsCordon reports whether someone has asked that the node stay cordoned.
func KeepsCordon(n *corev1.Node) bool {
	return switchedOn(n.Annotations, KeepCordonedKey) || switchedOn(n.Labels, KeepCordonedKey)
}
