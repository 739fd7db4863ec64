package drain

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/cluster/pod/isolation"
	"github.com/noderota/noderota/internal/drain/surge"
)

// overdueAfter is how long past its grace period a pod may take before that is worth a word.
const overdueAfter = 30 * time.Second

// move takes each pod one step towards the door.
func (p *pass) move(ctx context.Context, leaving []*corev1.Pod) {
	var free []*corev1.Pod
	for _, pod := range leaving {
		if !p.isStopping(pod) && !p.isServingOutDelay(pod) && !p.isAwaitingReplacement(ctx, pod) {
			free = append(free, pod)
		}
	}
	due, granted := p.dueForATry(free)
	webhookIsNeeded := func() bool {
		return slices.ContainsFunc(leaving, func(pod *corev1.Pod) bool { return !isolation.IsWebhookReplica(pod) && !p.hasBeenTold(pod) })
	}
	if webhookIsNeeded() && !slices.ContainsFunc(due, func(pod *corev1.Pod) bool { return !p.onlyWaitsToGoLast(pod) }) {
		p.holdAll(due, Webhook, goesLast)
		return
	}
	if len(due) == 0 {
		return
	}
	permit := p.guard.MayEvict(ctx)
	if !permit.Open {
		p.surgeForPermit(ctx, leaving, permit)
		p.hold(nil, Guarded, permit.Reason)
		p.retryAt(p.now.Add(recheckDelay))
		return
	}
	granted()
	due = slices.DeleteFunc(due, func(pod *corev1.Pod) bool { return p.startsSurge(ctx, pod) })
	replicas := slices.DeleteFunc(slices.Clone(due), func(pod *corev1.Pod) bool { return !isolation.IsWebhookReplica(pod) })
	p.evict(ctx, slices.DeleteFunc(due, isolation.IsWebhookReplica))
	if webhookIsNeeded() {
		p.holdAll(replicas, Webhook, goesLast)
		return
	}
	p.evict(ctx, replicas)
}

const goesLast = "runs the graceful-drain webhook and goes last"

// onlyWaitsToGoLast is false for a replica whose surge can begin meanwhile.
func (p *pass) onlyWaitsToGoLast(pod *corev1.Pod) bool {
	return isolation.IsWebhookReplica(pod) && (surge.IsReleased(pod) || !p.stateOf(pod).noSurgeUntil.IsZero())
}

// hasBeenTold reports a pod whose removal the API server has accepted.
func (p *pass) hasBeenTold(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || p.now.Before(p.stateOf(pod).acceptedAt.Add(maxBackoff))
}

func (p *pass) isStopping(pod *corev1.Pod) bool {
	if !p.hasBeenTold(pod) {
		return false
	}
	if pod.DeletionTimestamp == nil {
		// Some webhooks turn an eviction into a dry run, so it may have to be sent again.
		p.retryAt(p.stateOf(pod).acceptedAt.Add(maxBackoff))
		p.hold(pod, Stopping, "")
		return true
	}
	if skip := p.options.Settings.SkipWaitForDeleteTimeout; skip > 0 {
		p.retryAt(latest(pod.DeletionTimestamp.Add(time.Duration(skip+1)*time.Second), p.now.Add(time.Second)))
	}
	overdue := pod.DeletionTimestamp.Add(overdueAfter)
	switch {
	case len(pod.Finalizers) > 0:
		p.hold(pod, Finalizer, "is held by finalizer "+strings.Join(pod.Finalizers, ", "))
	case p.now.Before(overdue):
		p.retryAt(overdue)
		p.hold(pod, Stopping, "")
	default:
		p.hold(pod, Overdue, "is still terminating after its grace period")
	}
	return true
}

func (p *pass) isServingOutDelay(pod *corev1.Pod) bool {
	deadline, isolated := isolation.Deadline(pod)
	if !isolated {
		return false
	}
	if state := p.stateOf(pod); !state.sawIsolation {
		state.sawIsolation, state.refusal = true, nil
	}
	if !p.now.Before(deadline) {
		return false
	}
	p.retryAt(deadline)
	p.hold(pod, Isolated, "serves its load balancer until "+deadline.UTC().Format(time.TimeOnly)+" UTC")
	return true
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
