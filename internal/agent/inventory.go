package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderota/noderota/internal/agent/host"
	"github.com/noderota/noderota/internal/health"
	"github.com/noderota/noderota/internal/state/balancer"
	"github.com/noderota/noderota/internal/state/workload"
	"github.com/noderota/noderota/internal/turn"
)

// steadyTime is how long a pod that has often restarted must have been ready, for it to count as one that works.
const steadyTime = time.Minute

// inventory lists the node's pods afresh: before the cordon, before the reboot, or after a boot that nobody saw coming.
func (c *checker) inventory(ctx context.Context) (*turn.Inventory, error) {
	var update host.Update
	// A hook may have installed it a moment ago.
	if r := c.store.record; r.Phase == turn.Draining && r.Hold == nil {
		update = c.parts.Machine.PendingUpdate(ctx)
	}
	pods, err := c.parts.Cluster.Pods(ctx, Fresh)
	if err != nil {
		return nil, fmt.Errorf("listing the node's pods: %w", err)
	}
	c.recovery.reset()
	// The pod of a hook is not meant to come back.
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		owner, owned := workload.WorkloadOf(pod)
		return owned && c.parts.Config.Hooks.Uses(owner)
	})
	var found turn.Inventory
	switch record := c.store.record; {
	case record.Phase == turn.Cordoning:
		found.Moved = c.parts.Cluster.CountReady(ctx, movedAmong(pods, c.isMovedWhileWell))
		found.Balancers, err = c.balancerOrder(ctx)
	case record.Recovery.Booted:
		// A pod that was failing before the update came is not held against it, unless the last boot was.
		wasWell := func(pod *corev1.Pod) bool {
			daemon, isDaemon := health.DaemonOf(pod)
			isOnTrial := isDaemon && slices.ContainsFunc(c.store.notes.Probation.Daemons, daemon.Is)
			since := workload.ReadySince(pod)
			return isOnTrial || workload.IsReady(pod) || since.IsZero() || !since.Before(record.Queue.DueSince.Truncate(time.Second))
		}
		// After a drain, the lock says what was moved. The pods here are newcomers, which may never have worked.
		if record.Recovery.Outside {
			found.Moved = movedAmong(pods, func(pod *corev1.Pod) bool { return wasWell(pod) && workload.Restarts(pod) < health.CrashLoop })
		}
		found.Daemons, err = c.daemonsAfterBoot(ctx, pods, wasWell)
	default:
		found.Daemons, err = c.daemonsBeforeBoot(ctx, pods)
		found.Update, found.UpdateIsLocked, found.Abilities = update.Name, update.Locked, c.abilitiesBeforeBoot()
	}
	if err != nil {
		return nil, err
	}
	return &found, nil
}

// abilitiesBeforeBoot are those that the node has, and those that its last boot was held to.
func (c *checker) abilitiesBeforeBoot() []string {
	s := c.store
	abilities := slices.Concat(health.AbilitiesOf(s.summary.Site, s.summary.Allocatable), s.notes.Probation.Abilities)
	if cure := s.record.Cure; cure != nil {
		abilities = append(abilities, cure.Reboot.Abilities...)
	}
	slices.Sort(abilities)
	return slices.Compact(abilities)
}

func (c *checker) isMovedWhileWell(pod *corev1.Pod) bool {
	drained, err := labels.Parse(c.parts.Config.Drain.PodSelector)
	loops := workload.Restarts(pod) >= health.CrashLoop && c.store.now.Sub(workload.ReadySince(pod)) < steadyTime
	return workload.IsReady(pod) && !loops && (err != nil || drained.Matches(labels.Set(pod.Labels)))
}

// movedAmong has one entry for each workload with a pod that is meant to keep running, and counts.
func movedAmong(pods []*corev1.Pod, counts func(*corev1.Pod) bool) (moved []workload.Moved) {
	for _, pod := range pods {
		ref, keeps := workload.KeepsRunning(pod)
		if keeps && counts(pod) && !slices.ContainsFunc(moved, func(m workload.Moved) bool { return m.Ref() == ref }) {
			moved = append(moved, workload.Moved{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Revision: workload.RevisionOfPod(pod)})
		}
	}
	return moved
}

// daemonsBeforeBoot are those that are ready, and those that the last boot has broken.
func (c *checker) daemonsBeforeBoot(ctx context.Context, pods []*corev1.Pod) (daemons []turn.Daemon, err error) {
	for _, pod := range pods {
		if daemon, is := health.DaemonOf(pod); is && !workload.HasEnded(pod) && workload.IsReady(pod) {
			daemon.Run = health.RunOf(pod)
			daemons = append(daemons, daemon)
		}
	}
	last := health.Trial{Probation: c.store.notes.Probation, WasHealthy: true}
	if cure := c.store.record.Cure; cure != nil {
		last.Daemons, last.Course, last.Fault = cure.Reboot.Daemons, cure.Recovery.Course, cure.Block
	}
	last.Daemons = slices.DeleteFunc(slices.Clone(last.Daemons), func(d turn.Daemon) bool { return slices.ContainsFunc(daemons, d.Is) })
	if daemons = append(daemons, health.Failing(last, c.recovery.rules(), c.recovery.facts(ctx), pods)...); len(daemons) == 0 {
		return nil, nil
	}
	sets, err := c.parts.Cluster.DaemonSets(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the DaemonSets: %w", err)
	}
	for i, daemon := range daemons {
		if j := slices.IndexFunc(sets, func(set DaemonSet) bool { return set.Is(daemon) }); j >= 0 {
			daemons[i].Revision, daemons[i].MinReadySeconds = sets[j].Revision, sets[j].MinReadySeconds
		}
	}
	return daemons, nil
}

// daemonsAfterBoot also has the DaemonSets whose pods have yet to be made, as on a Node that was registered anew.
func (c *checker) daemonsAfterBoot(ctx context.Context, pods []*corev1.Pod, wasWell func(*corev1.Pod) bool) (daemons []turn.Daemon, err error) {
	sets, err := c.parts.Cluster.DaemonSets(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the DaemonSets: %w", err)
	}
	well := map[turn.Daemon]bool{}
	for _, pod := range pods {
		if daemon, is := health.DaemonOf(pod); is && !workload.HasEnded(pod) {
			if well[daemon] = wasWell(pod); daemon.Static && wasWell(pod) {
				daemons = append(daemons, daemon)
			}
		}
	}
	for _, set := range sets {
		wasWell, hasPod := well[turn.Daemon{Namespace: set.Namespace, Name: set.Name}]
		isHook := c.parts.Config.Hooks.Uses(workload.Ref{Kind: workload.DaemonSet, Namespace: set.Namespace, Name: set.Name})
		if wasWell || (!hasPod && !isHook && set.Works && set.Placement.Admits(c.store.summary.Site)) {
			daemons = append(daemons, set.Daemon)
		}
	}
	return daemons, nil
}

func (c *checker) balancerOrder(ctx context.Context) (turn.BalancerOrder, error) {
	if !c.parts.Config.Gates.LeavesBalancers || !c.store.summary.CanLeaveBalancers() {
		return "", nil
	}
	services, err := c.sources(ctx, Fresh).Balancers()
	if err != nil {
		return "", fmt.Errorf("reading the LoadBalancer Services: %w", err)
	}
	if len(services) == 0 {
		return "", nil
	}
	if alone, err := c.parts.Cluster.HasOneNode(ctx); alone || err != nil {
		return turn.StayInBalancers, err
	}
	return balancer.OrderFor(c.store.name(), services), nil
}
