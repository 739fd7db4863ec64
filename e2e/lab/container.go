package lab

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// runContainers writes the containers' statuses and the phase, and says when they change next.
func (k *kubelets) runContainers(pod *corev1.Pod, status *corev1.PodStatus, run *podRun, now time.Time) (again time.Duration) {
	initialized := true
	var inits, mains []corev1.ContainerStatus
	for _, container := range pod.Spec.InitContainers {
		next := statusOf(container, status.InitContainerStatuses)
		behaviour := k.behaviourOf(pod, container)
		switch {
		case next.State.Terminated != nil:
		case !initialized:
			next.State = waiting("PodInitializing", "")
		case applyFault(&next, pod, behaviour, now):
			initialized = false
		default:
			next.ContainerID, next.Ready = containerID(pod, next), true
			next.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: stamp(now), FinishedAt: stamp(now)}}
		}
		inits = append(inits, next)
	}
	status.Phase = corev1.PodRunning
	for _, container := range pod.Spec.Containers {
		next := statusOf(container, status.ContainerStatuses)
		behaviour := k.behaviourOf(pod, container)
		if !initialized {
			next.State = waiting("PodInitializing", "")
		} else if !applyFault(&next, pod, behaviour, now) {
			startContainer(&next, pod, now)
			left := run.since.Add(behaviour.StartTime).Sub(now)
			next.Ready = behaviour.Fault != ProbeFails && left <= 0
			again = max(again, left)
		}
		if next.ContainerID == "" {
			status.Phase = corev1.PodPending
		}
		mains = append(mains, next)
	}
	status.InitContainerStatuses, status.ContainerStatuses = inits, mains
	setCondition(status, corev1.PodInitialized, initialized, "ContainersNotInitialized", now)
	return again
}

func statusOf(container corev1.Container, known []corev1.ContainerStatus) corev1.ContainerStatus {
	for _, status := range known {
		if status.Name == container.Name {
			status.Image = container.Image
			return status
		}
	}
	return corev1.ContainerStatus{Name: container.Name, Image: container.Image, Started: new(false)}
}

// applyFault reports whether the fault keeps the container from running.
func applyFault(status *corev1.ContainerStatus, pod *corev1.Pod, behaviour Behaviour, now time.Time) bool {
	switch behaviour.Fault {
	case NeverStarts:
		status.State = waiting("ContainerCreating", "")
	case PullFails:
		status.State = waiting("ImagePullBackOff", cmp.Or(behaviour.Message, fmt.Sprintf("Back-off pulling image %q", status.Image)))
	case CrashLoop:
		status.RestartCount = max(status.RestartCount, behaviour.Crashes, 1)
		status.ContainerID, status.ImageID = containerID(pod, *status), imageID(status.Image)
		if last := status.LastTerminationState.Terminated; last == nil || last.ContainerID != status.ContainerID {
			status.LastTerminationState = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
				ExitCode: 1, Reason: "Error", Message: behaviour.Message, ContainerID: status.ContainerID, StartedAt: stamp(now), FinishedAt: stamp(now),
			}}
		}
		status.State = waiting("CrashLoopBackOff", fmt.Sprintf("back-off 10s restarting failed container=%s pod=%s", status.Name, pod.Name))
	default:
		return false
	}
	status.Ready, status.Started = false, new(false)
	return true
}

func startContainer(status *corev1.ContainerStatus, pod *corev1.Pod, now time.Time) {
	if isRunning(*status) {
		return
	}
	if status.State.Terminated != nil {
		status.LastTerminationState = status.State
	}
	if status.ContainerID != "" {
		status.RestartCount++
	}
	status.ContainerID, status.ImageID, status.Started = containerID(pod, *status), imageID(status.Image), new(true)
	status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: stamp(now)}}
}

func terminateContainers(status *corev1.PodStatus, reason string, code int32, now time.Time) {
	for i := range status.ContainerStatuses {
		if container := &status.ContainerStatuses[i]; isRunning(*container) {
			container.Ready, container.Started = false, new(false)
			container.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
				Reason: reason, ExitCode: code, ContainerID: container.ContainerID, StartedAt: container.State.Running.StartedAt, FinishedAt: stamp(now),
			}}
		}
	}
}

func isRunning(status corev1.ContainerStatus) bool { return status.State.Running != nil }

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func containerID(pod *corev1.Pod, status corev1.ContainerStatus) string {
	return fmt.Sprintf("lab://%s-%s-%d", pod.UID, status.Name, status.RestartCount)
}

func imageID(image string) string { return "lab://" + image }
