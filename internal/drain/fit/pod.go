package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"

	"github.com/noderota/noderota/internal/state/workload"
)

// Amounts are in thousandths of a resource's unit.
type Amounts map[corev1.ResourceName]int64

// Pod is one that takes room, has to move, or is leaving. It is zero for any other.
type Pod struct {
	Namespace, Name string
	// Node is empty for a pod that waits for one.
	Node string
	// Claims name its PersistentVolumeClaims.
	Claims []string
	// Leaving pods take no room. They only show what their replacements will need.
	Leaving bool
	*Needs
}

// Needs are what a pod asks of a node. The pods of one controller can share them.
type Needs struct {
	Labels labels.Set
	// Replaced says that a controller starts the pod again elsewhere when its node is drained.
	Replaced bool
	// Finishes says that it is not meant to run for ever.
	Finishes bool

	workload   workload.Ref
	controller types.UID
	requests   Amounts
	placement  workload.Placement
	ports      []corev1.ContainerPort
	// apart and near are its required anti-affinity and affinity.
	apart, near []term
	spread      []spread
	// unknown says that more than the default scheduler's usual rules decide where it goes.
	unknown bool
}

func (p Pod) String() string { return p.Namespace + "/" + p.Name }

// Counts is false for a pod that has finished, or is there to give way to any other.
func Counts(pod *corev1.Pod) bool { return !workload.IsFinished(pod) && !IsPlaceholder(pod) }

func isLeaving(pod *corev1.Pod) bool {
	// A surge hands a pod from its ReplicaSet to the Deployment.
	return pod.DeletionTimestamp != nil || workload.IsApps(metav1.GetControllerOfNoCopy(pod), string(workload.Deployment))
}

// IsPlaceholder reports a pod that any other may preempt.
func IsPlaceholder(pod *corev1.Pod) bool { return pod.Spec.Priority != nil && *pod.Spec.Priority < 0 }

// PodOf trims a pod.
func PodOf(pod *corev1.Pod) Pod { return PodWith(pod, NeedsOf(pod)) }

// PodWith is PodOf for a pod whose needs are known.
func PodWith(pod *corev1.Pod, needs *Needs) Pod {
	p := Pod{Namespace: pod.Namespace, Name: pod.Name, Node: pod.Spec.NodeName, Leaving: isLeaving(pod), Needs: needs}
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			p.Claims = append(p.Claims, claim.ClaimName)
		}
	}
	return p
}

// RequestsOf counts as the scheduler does, and includes the pod's own place in the pod count.
func RequestsOf(pod *corev1.Pod) Amounts {
	requests := Amounts{corev1.ResourcePods: 1000}
	for name, quantity := range resource.PodRequests(pod, resource.PodResourcesOptions{UseStatusResources: true}) {
		requests[name] = quantity.MilliValue()
	}
	return requests
}

// NeedsOf reads a pod's spec.
func NeedsOf(pod *corev1.Pod) *Needs {
	spec := &pod.Spec
	owner, owned := workload.ControllerOf(pod)
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	n := &Needs{
		Labels: pod.Labels, Replaced: owned && !static && owner.Kind != workload.DaemonSet, Finishes: workload.CanFinish(pod),
		workload: owner, requests: RequestsOf(pod), placement: workload.PlacementOf(spec), spread: spreadOf(pod),
		unknown: len(spec.ResourceClaims)+len(spec.SchedulingGates) > 0 || cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName) != corev1.DefaultSchedulerName,
	}
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		n.controller = controller.UID
	}
	sidecars := slices.DeleteFunc(slices.Clone(spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
	for _, container := range slices.Concat(spec.Containers, sidecars) {
		for _, port := range container.Ports {
			if port.HostPort > 0 {
				n.ports = append(n.ports, port)
			}
		}
	}
	if affinity := spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		n.apart = termsOf(pod, affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if affinity := spec.Affinity; affinity != nil && affinity.PodAffinity != nil {
		n.near = termsOf(pod, affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	n.unknown = n.unknown || slices.ContainsFunc(slices.Concat(n.apart, n.near), func(t term) bool { return t.byNamespaceLabels })
	return n
}

// sharesPort tells whether two pods would listen on the same port of a host.
func (n *Needs) sharesPort(other *Needs) bool {
	anyAddress := func(p corev1.ContainerPort) bool { return p.HostIP == "" || p.HostIP == "0.0.0.0" }
	return slices.ContainsFunc(n.ports, func(a corev1.ContainerPort) bool {
		return slices.ContainsFunc(other.ports, func(b corev1.ContainerPort) bool {
			return a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || anyAddress(a) || anyAddress(b))
		})
	})
}
