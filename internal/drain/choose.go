package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	kubectldrain "k8s.io/kubectl/pkg/drain"

	"github.com/noderota/noderota/internal/cluster/pod/isolation"
	"github.com/noderota/noderota/internal/drain/surge"
	"github.com/noderota/noderota/internal/rota/policy"
)

// Choose returns those of the pods that a drain removes, by kubectl's rules. It sends no request.
func Choose(pods []*corev1.Pod, settings policy.Drain) ([]*corev1.Pod, error) {
	selector, err := labels.Parse(settings.PodSelector)
	if err != nil {
		return nil, fmt.Errorf("--drain-pod-selector: %w", err)
	}
	selected := func(pod corev1.Pod) kubectldrain.PodDeleteStatus {
		// A pod that is on its way out may have lost the very labels that chose it.
		if selector.Matches(labels.Set(pod.Labels)) || isUnderWay(&pod) {
			return kubectldrain.MakePodDeleteStatusOkay()
		}
		return kubectldrain.MakePodDeleteStatusSkip()
	}
	helper := kubectldrain.Helper{
		Client: knownCluster{pods: pods}, Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		SkipWaitForDeleteTimeoutSeconds: settings.SkipWaitForDeleteTimeout,
		AdditionalFilters:               []kubectldrain.PodFilter{selected},
	}
	list, failures := helper.GetPodsForDeletion("")
	if len(failures) > 0 {
		return nil, errors.Join(failures...)
	}
	var chosen []*corev1.Pod
	for _, pod := range list.Pods() {
		chosen = append(chosen, &pod)
	}
	return chosen, nil
}

func isUnderWay(pod *corev1.Pod) bool {
	_, isolated := isolation.Deadline(pod)
	return isolated || surge.IsReleased(pod)
}

// knownCluster answers kubectl's two questions from memory; it would otherwise list the pods and
// get each one's DaemonSet on every pass. Every DaemonSet is said to exist: the pods of one that
// does not are the garbage collector's.
type knownCluster struct {
	kubernetes.Interface
	pods []*corev1.Pod
}

type knownCore struct {
	typedcorev1.CoreV1Interface
	pods []*corev1.Pod
}

type knownPods struct {
	typedcorev1.PodInterface
	pods []*corev1.Pod
}

type knownApps struct{ typedappsv1.AppsV1Interface }

type knownDaemonSets struct{ typedappsv1.DaemonSetInterface }

func (c knownCluster) CoreV1() typedcorev1.CoreV1Interface         { return knownCore{pods: c.pods} }
func (c knownCore) Pods(string) typedcorev1.PodInterface           { return knownPods{pods: c.pods} }
func (knownCluster) AppsV1() typedappsv1.AppsV1Interface           { return knownApps{} }
func (knownApps) DaemonSets(string) typedappsv1.DaemonSetInterface { return knownDaemonSets{} }

func (c knownPods) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	list := &corev1.PodList{Items: make([]corev1.Pod, len(c.pods))}
	for i, pod := range c.pods {
		list.Items[i] = *pod
	}
	return list, nil
}

func (knownDaemonSets) Get(context.Context, string, metav1.GetOptions) (*appsv1.DaemonSet, error) {
	return &appsv1.DaemonSet{}, nil
}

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
