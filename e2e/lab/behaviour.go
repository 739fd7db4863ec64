package lab

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Fault is what a container does in place of turning ready.
type Fault int

const (
	// Healthy containers turn ready.
	Healthy Fault = iota
	// CrashLoop exits with code 1 and waits in CrashLoopBackOff.
	CrashLoop
	// PullFails waits in ImagePullBackOff.
	PullFails
	// ProbeFails runs and is not ready.
	ProbeFails
	// NeverStarts waits in ContainerCreating.
	NeverStarts
	// Succeeds ends the pod in phase Succeeded.
	Succeeds
	// Fails ends the pod in phase Failed.
	Fails
	// Manual leaves the pod's status to the caller. The pod still stops when it is deleted.
	Manual
)

// Behaviour steers containers. The zero value is ready at once and stops at once.
type Behaviour struct {
	// StartTime passes between a pod's arrival, or its node's boot, and its being ready.
	StartTime time.Duration
	// StopTime passes between a pod's deletion and its end, but no more than its grace period.
	StopTime time.Duration
	Fault    Fault
	// Crashes is the restart count of a CrashLoop, at least 1. The count stays when the fault is lifted.
	Crashes int32
	// Message replaces the kubelet's words for a failed pull, or the last words of a crash.
	Message string
}

type rule struct {
	matches   func(*corev1.Pod, corev1.Container) bool
	behaviour Behaviour
}

// Steer sets the behaviour of the matching pods, present and future. The newest matching rule wins.
func (l *Lab) Steer(matches func(*corev1.Pod) bool, behaviour Behaviour) {
	l.kubelets.steer(rule{func(pod *corev1.Pod, _ corev1.Container) bool { return matches(pod) }, behaviour})
}

// SteerPod is Steer for the pods of that name.
func (l *Lab) SteerPod(name string, behaviour Behaviour) {
	l.Steer(func(pod *corev1.Pod) bool { return pod.Name == name }, behaviour)
}

// SteerImage is Steer for the containers of one image, on the given nodes or else on all.
func (l *Lab) SteerImage(image string, behaviour Behaviour, nodes ...string) {
	l.kubelets.steer(rule{func(pod *corev1.Pod, container corev1.Container) bool {
		return container.Image == image && (len(nodes) == 0 || slices.Contains(nodes, pod.Spec.NodeName))
	}, behaviour})
}

func (k *kubelets) steer(r rule) {
	k.mu.Lock()
	k.rules = append(k.rules, r)
	k.mu.Unlock()
	k.queuePods("")
}

// behaviourOf needs k.mu.
func (k *kubelets) behaviourOf(pod *corev1.Pod, container corev1.Container) Behaviour {
	for _, r := range slices.Backward(k.rules) {
		if r.matches(pod, container) {
			return r.behaviour
		}
	}
	return Behaviour{}
}
