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
func (p *pass) missingDaemon(ctx context.Context) turn.Block {
	if len(p.record().Reboot.Daemons) == 0 {
		return turn.Block{}
	}
	pods, err := p.Cluster.Pods(ctx, Watched)
	if err != nil {
		return gate.Unreadable(turn.GateRecovery, "the node's pods", err).Block
	}
	for _, daemon := range p.record().Reboot.Daemons {
		ref := workload.Ref{Kind: workload.DaemonSet, Namespace: daemon.Namespace, Name: daemon.Name}
		if fault := p.faultOf(ctx, daemon, ref, pods); fault != "" {
			return turn.Block{Gate: turn.GateRecovery, Subject: ref.String(), Reason: fmt.Sprintf("%s is not ready on the node: %s", ref, fault)}
		}
	}
	return turn.Block{}
}

func (p *pass) faultOf(ctx context.Context, daemon turn.Daemon, ref workload.Ref, pods []*corev1.Pod) string {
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
	belongs, err := p.Cluster.DaemonSetBelongs(ctx, daemon, p.decoded.summary.Site)
	if err == nil && !belongs {
		return ""
	}
	p.wakeBy(p.now.Add(pollInterval))
	if err != nil {
		return "cannot read it: " + err.Error()
	}
	return "it has no pod here"
}

// unsettledWorkload names the first displaced workload that is short of ready pods.
func (p *pass) unsettledWorkload(ctx context.Context) turn.Block {
	for _, name := range p.record().Displaced {
		ref, err := workload.ParseRef(name, "")
		if err != nil || slices.Contains(p.settled, name) {
			continue
		}
		status, err := p.Cluster.Workload(ctx, ref, Fresh)
		if err == nil && status.HasAllPods() {
			p.settled = append(p.settled, name)
			continue
		}
		p.wakeOn(ctx, ref)
		p.wakeBy(moment.Sooner(status.RecheckAt, p.now.Add(pollInterval)))
		if err != nil {
			return gate.Unreadable(turn.GateRecovery, name, err).Block
		}
		return turn.Block{Gate: turn.GateRecovery, Subject: name, Reason: fmt.Sprintf("the drain moved pods of %s, which is not ready again: %s", name, status.Summary())}
	}
	return turn.Block{}
}
