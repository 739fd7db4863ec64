package node

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// AKSLabel is on every node of an AKS cluster.
const AKSLabel = "kubernetes.azure.com/cluster"

// ExcludedFromBalancers reads the label as the cloud controllers do: any value excludes, but one that parses as false.
func ExcludedFromBalancers(n *corev1.Node) bool {
	value, found := n.Labels[corev1.LabelNodeExcludeBalancers]
	excluded, err := strconv.ParseBool(value)
	return found && (excluded || err != nil)
}

// needsBalancer is true on AKS, where the balancer may be a node's only way to the API server.
func needsBalancer(labels map[string]string) bool { return labels[AKSLabel] != "" }

// CanLeaveBalancers is false for a node that has left them, or must not.
func CanLeaveBalancers(n *corev1.Node) bool {
	return !ExcludedFromBalancers(n) && !needsBalancer(n.Labels)
}

// CanLeaveBalancers is as for a Node.
func (s Summary) CanLeaveBalancers() bool {
	return !s.ExcludedFromBalancers && !needsBalancer(s.Labels)
}
