package agent

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// health looks at the node's pods before and after its reboot.
type health struct {
	parts *Parts
	view  *view
	alarm *alarm
	// settled holds the displaced workloads that were seen ready again.
	settled []string
}

func (h *health) inventory(ctx context.Context) (*turn.Inventory, error) {
	pods, err := h.parts.Cluster.Pods(ctx, Fresh)
	if err != nil {
		return nil, fmt.Errorf("listing the node's pods: %w", err)
	}
	h.settled = nil
	return &turn.Inventory{Displaced: displacedWorkloads(pods, h.parts.Config.Drain.PodSelector), Daemons: readyDaemons(pods)}, nil
}

// displacedWorkloads names the Deployments and StatefulSets that lose a ready pod to the drain.
func displacedWorkloads(pods []*corev1.Pod, podSelector string) []string {
	drained, err := labels.Parse(podSelector)
	if err != nil {
		drained = labels.Everything()
	}
	var names []string
	for _, pod := range pods {
		ref, owned := workload.WorkloadOf(pod)
		if owned && ref.Kind != workload.DaemonSet && workload.IsReady(pod) && drained.Matches(labels.Set(pod.Labels)) {
			names = append(names, ref.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func readyDaemons(pods []*corev1.Pod) []turn.Daemon {
	var daemons []turn.Daemon
	for _, pod := range pods {
		if ref, owned := workload.WorkloadOf(pod); owned && ref.Kind == workload.DaemonSet && pod.DeletionTimestamp == nil && workload.IsReady(pod) {
			daemons = append(daemons, turn.Daemon{Namespace: ref.Namespace, Name: ref.Name, Run: runOf(pod)})
		}
	}
	return daemons
}

// runOf changes when the pod is replaced, a container restarts, or the pod becomes ready again.
func runOf(pod *corev1.Pod) string {
	hash := fnv.New64a()
	fmt.Fprintln(hash, pod.UID)
	for _, container := range pod.Status.ContainerStatuses {
		fmt.Fprintln(hash, container.ContainerID, container.RestartCount)
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			fmt.Fprintln(hash, condition.LastTransitionTime.Unix())
		}
	}
	return strconv.FormatUint(hash.Sum64(), 36)
}

// missingDaemon names the first DaemonSet that was ready here before the reboot and is not yet again.
func (h *health) missingDaemon(ctx context.Context) turn.Block {
	if len(h.view.record.Reboot.Daemons) == 0 {
		return turn.Block{}
	}
	pods, err := h.parts.Cluster.Pods(ctx, Watched)
	if err != nil {
		return gate.Unreadable(turn.GateRecovery, "the node's pods", err)
	}
	for _, daemon := range h.view.record.Reboot.Daemons {
		ref := workload.Ref{Kind: workload.DaemonSet, Namespace: daemon.Namespace, Name: daemon.Name}
		if fault := h.faultOf(ctx, daemon, ref, pods); fault != "" {
			return turn.Block{Gate: turn.GateRecovery, Subject: ref.String(), Reason: fmt.Sprintf("%s is not ready on the node: %s", ref, fault)}
		}
	}
	return turn.Block{}
}

func (h *health) faultOf(ctx context.Context, daemon turn.Daemon, ref workload.Ref, pods []*corev1.Pod) string {
	fault := ""
	for _, pod := range pods {
		switch owner, _ := workload.WorkloadOf(pod); {
		case owner != ref || pod.DeletionTimestamp != nil:
		case !workload.IsReady(pod):
			fault = fmt.Sprintf("pod %s: %s", pod.Name, workload.WhyNotReady(pod))
		case runOf(pod) == daemon.Run:
			fault = fmt.Sprintf("pod %s still shows its status from before the boot", pod.Name)
		default:
			return ""
		}
	}
	if fault != "" {
		return fault
	}
	belongs, err := h.parts.Cluster.DaemonSetBelongs(ctx, daemon, h.view.summary.Site)
	if err == nil && !belongs {
		return ""
	}
	h.alarm.setIn(pollInterval)
	if err != nil {
		return "cannot read it: " + err.Error()
	}
	return "it has no pod here"
}

// unsettledWorkload names the first displaced workload that is short of ready pods.
func (h *health) unsettledWorkload(ctx context.Context) turn.Block {
	for _, name := range h.view.record.Displaced {
		ref, err := workload.ParseRef(name, "")
		if err != nil || slices.Contains(h.settled, name) {
			continue
		}
		status, err := h.parts.Cluster.Workload(ctx, ref, Fresh)
		if err == nil && status.HasAllPods() {
			h.settled = append(h.settled, name)
			continue
		}
		wakeOn(ctx, h.parts.Cluster, ref)
		h.alarm.set(moment.Sooner(status.RecheckAt, h.view.now.Add(pollInterval)))
		if err != nil {
			return gate.Unreadable(turn.GateRecovery, name, err)
		}
		return turn.Block{Gate: turn.GateRecovery, Subject: name, Reason: fmt.Sprintf("the drain moved pods of %s, which is not ready again: %s", name, status.Summary())}
	}
	return turn.Block{}
}
