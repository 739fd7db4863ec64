package admit

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/cluster/pod/isolation"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/drain/surge"
	"github.com/noderota/noderota/internal/gracefuldrain/hold"
	"github.com/noderota/noderota/internal/gracefuldrain/review"
	"github.com/noderota/noderota/internal/support/moment"
)

// eviction runs its steps from the top on each try, and stops at the first that is not finished.
func (j Judge) eviction(ctx context.Context, request review.Request, pod *corev1.Pod) (Decision, error) {
	if workload.HasEnded(pod) || !request.Targets(pod) {
		return Decision{Outcome: Passed}, nil
	}
	if deadline, isolated := isolation.Deadline(pod); isolated {
		if j.Clock.Now().Before(deadline) {
			return heldUntil(deadline), nil
		}
		return Decision{Outcome: Passed}, nil
	}
	if isolation.IsWebhookReplica(pod) {
		return j.replicaEviction(ctx, pod)
	}
	if surge.Wanted(pod) {
		missing, err := j.awaitReplacement(ctx, pod)
		if err != nil || missing != "" {
			return refusal(Surging, "the pod stays until its replacement is ready: "+missing), err
		}
	}
	deadline, err := j.isolate(ctx, pod, hold.Order{Cause: isolation.Eviction, GracePeriodSeconds: request.Options.GracePeriodSeconds})
	if deadline.IsZero() {
		return Decision{Outcome: Passed}, err
	}
	return heldUntil(deadline), nil
}

func heldUntil(deadline time.Time) Decision {
	return refusal(Held, "the pod has left its Services, and keeps running for load balancers until "+moment.Stamp(deadline))
}
