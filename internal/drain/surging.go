package drain

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/pod/isolation"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/drain/surge"
)

// isAwaitingReplacement follows a surge that has begun, whoever began it and under whatever settings.
func (p *pass) isAwaitingReplacement(ctx context.Context, pod *corev1.Pod) bool {
	if _, isolated := isolation.Deadline(pod); isolated {
		return false
	}
	state := p.stateOf(pod)
	// The webhook may have undone it before we looked.
	if failure, failed := surge.LastFailure(pod); failed && failure.At.After(p.started) {
		state.surgeFailure = failure.Reason
	}
	if state.surgeFailure != "" {
		p.failSurge(pod, state.surgeFailure)
		return true
	}
	if !surge.IsReleased(pod) {
		return state.surging && p.advance(ctx, pod, true)
	}
	deadline, readable := surge.Deadline(pod)
	if !readable {
		return false
	}
	owner, _ := workload.WorkloadOf(pod)
	status, err := p.workloads.Get(owner).Status(p.now)
	if errors.Is(err, kube.ErrLoading) && p.now.Before(deadline) {
		return p.follow(pod, surge.Progress{State: surge.Waiting, Reason: surge.NoPodYet, Deadline: deadline})
	}
	if err == nil {
		p.retryAt(status.RecheckAt)
		foreseen, err := surge.Foresee(pod, status, p.surgeOptions(true))
		if err == nil && foreseen.State == surge.Waiting {
			return p.follow(pod, foreseen)
		}
		if err == nil && foreseen.State == surge.Replaced {
			// startsSurge confirms this by a fresh read, just before the eviction.
			return false
		}
	}
	if err != nil {
		p.retryAt(p.now.Add(recheckDelay))
	}
	return p.advance(ctx, pod, true)
}

// startsSurge reports whether a pod that is about to be evicted must wait for a replacement instead.
func (p *pass) startsSurge(ctx context.Context, pod *corev1.Pod) bool {
	if _, isolated := isolation.Deadline(pod); isolated {
		return false
	}
	state := p.stateOf(pod)
	if _, released := surge.Deadline(pod); released {
		return p.advance(ctx, pod, true)
	}
	if p.now.Before(state.noSurgeUntil) {
		return false
	}
	wanted, err := p.wantsSurge(ctx, pod)
	if err != nil {
		return p.holdForError(pod, err)
	}
	if wanted && p.advance(ctx, pod, false) {
		return true
	}
	state.noSurgeUntil = p.now.Add(maxBackoff)
	return false
}

// Surges reports whether a drain with these options surges the pod, given a node that can take it.
// It calls suitsLone only where --surge has the say.
func (o Options) Surges(pod *corev1.Pod, suitsLone func(workload.Ref) (bool, error)) (bool, error) {
	owner, owned := workload.WorkloadOf(pod)
	switch {
	case !owned || owner.Kind != workload.Deployment || !workload.IsReady(pod) || surge.Declined(pod):
		return false, nil
	case surge.Wanted(pod) || slices.Contains(o.SurgeWorkloads, owner):
		return true, nil
	case !o.Settings.Surge || ToleratesCordon(pod):
		// The replacement of a pod that tolerates the cordon is likely to land on this emptied node.
		return false, nil
	default:
		return suitsLone(owner)
	}
}

func (p *pass) wantsSurge(ctx context.Context, pod *corev1.Pod) (bool, error) {
	ctx, done := p.timeSurge(ctx)
	defer done()
	wanted, err := p.options.Surges(pod, func(owner workload.Ref) (bool, error) { return p.suitsLoneReplica(ctx, owner) })
	if err != nil || !wanted {
		return false, err
	}
	return p.guard.RunsElsewhere(ctx, workload.PlacementOf(&pod.Spec))
}

func (p *pass) suitsLoneReplica(ctx context.Context, owner workload.Ref) (bool, error) {
	if slices.Contains(p.unsuited, owner) {
		return false, nil
	}
	deployment, err := p.client.AppsV1().Deployments(owner.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, err
	}
	if err == nil && workload.SuitsLoneSurge(deployment) {
		return true, nil
	}
	p.unsuited = append(p.unsuited, owner)
	return false, nil
}

// surgeForPermit makes the quorum that a closed permit waits for.
func (p *pass) surgeForPermit(ctx context.Context, leaving []*corev1.Pod, permit Permit) {
	for _, pod := range leaving {
		owner, owned := workload.WorkloadOf(pod)
		state := p.stateOf(pod)
		untouched := !isUnderWay(pod) && !p.hasBeenTold(pod) && !state.surging && state.surgeFailure == ""
		if owned && untouched && !surge.Declined(pod) && slices.Contains(permit.Surge, owner) {
			p.advance(ctx, pod, true)
		}
	}
}

// timeSurge shares one limit among all surges of a pass, so that a server that hangs costs it once.
func (p *pass) timeSurge(ctx context.Context) (limited context.Context, done func()) {
	began := p.clock.Now()
	limited, cancel := context.WithTimeout(ctx, requestTimeout-p.surgeTime)
	return limited, func() {
		cancel()
		p.surgeTime += p.clock.Since(began)
	}
}

func (p *pass) surgeOptions(evenUnready bool) surge.Options {
	return surge.Options{
		Now: p.now, Timeout: p.options.Settings.SurgeTimeout, EvenUnready: evenUnready,
		Counts: func(node string) bool { return node != p.options.Node && !p.guard.IsOut(node) },
	}
}

// advance reports whether the pod must stay.
func (p *pass) advance(ctx context.Context, pod *corev1.Pod, evenUnready bool) bool {
	ctx, done := p.timeSurge(ctx)
	defer done()
	progress, err := surge.Advance(ctx, p.client, pod, p.surgeOptions(evenUnready))
	if err != nil {
		return p.holdForError(pod, err)
	}
	p.stateOf(pod).surging = progress.State == surge.Waiting || progress.State == surge.Replaced
	return p.follow(pod, progress)
}

func (p *pass) follow(pod *corev1.Pod, progress surge.Progress) bool {
	switch progress.State {
	case surge.Waiting:
		if owner, owned := workload.WorkloadOf(pod); owned {
			p.workloads.Get(owner)
		}
		p.retryAt(progress.Deadline)
		p.hold(pod, Surging, "waits for its replacement ("+progress.Reason+")")
		return true
	case surge.Undone:
		p.stateOf(pod).surgeFailure = progress.Reason
		p.failSurge(pod, progress.Reason)
		return true
	default:
		return false
	}
}

func (p *pass) failSurge(pod *corev1.Pod, reason string) {
	p.fail(pod, "was given back to its ReplicaSet, as "+reason)
}

// holdForError keeps the pod: one that may need a replacement does not go without.
func (p *pass) holdForError(pod *corev1.Pod, err error) bool {
	p.hold(pod, Unreachable, "cannot be surged: "+kube.Cause(err))
	p.retryAt(p.now.Add(2 * time.Second))
	return true
}
