package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ToleratesCordon reports a pod that the scheduler may put on a cordoned node.
func ToleratesCordon(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == corev1.TaintNodeUnschedulable) &&
			(t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule) &&
			(t.Operator == corev1.TolerationOpExists || t.Value == "")
	})
}

// maxReturns is how often an owner's pods may come back before they count as tied to the node,
// as by a nodeName in their template. Once can be a race between the scheduler and the cordon.
const maxReturns = 2

// newcomers tells which pods came despite the cordon, and would come again if they were evicted.
type newcomers struct {
	// stays has an entry for each pod seen so far.
	stays   map[types.UID]bool
	returns map[string]int
	// latest is the last newcomer of each owner; a return is a newcomer after that one has left.
	latest map[string]types.UID
}

func (n *newcomers) without(pods []*corev1.Pod) []*corev1.Pod {
	first := n.stays == nil
	if first {
		*n = newcomers{stays: map[types.UID]bool{}, returns: map[string]int{}, latest: map[string]types.UID{}}
	}
	for _, pod := range pods {
		if _, seen := n.stays[pod.UID]; !seen {
			n.stays[pod.UID] = !first && (ToleratesCordon(pod) || n.keepsReturning(pod, pods))
		}
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return n.stays[pod.UID] && !isUnderWay(pod) })
}

func (n *newcomers) keepsReturning(pod *corev1.Pod, present []*corev1.Pod) bool {
	owner := ownerKey(pod)
	if !slices.ContainsFunc(present, func(p *corev1.Pod) bool { return p.UID == n.latest[owner] && p.DeletionTimestamp == nil }) {
		n.returns[owner]++
	}
	n.latest[owner] = pod.UID
	return n.returns[owner] > maxReturns
}

// ownerKey is the same for the pods of one controller.
func ownerKey(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return string(owner.UID)
	}
	return pod.Namespace + "/" + pod.Name
}
