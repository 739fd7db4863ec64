package isolator

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderota/noderota/internal/gracefuldrain/coverage"
	"github.com/noderota/noderota/internal/state/workload"
	"github.com/noderota/noderota/internal/support/moment"
)

// TooEarlyError puts off an eviction that would leave a load balancer with no node to send to.
type TooEarlyError struct {
	Service string
	Until   time.Time
}

func (e TooEarlyError) Error() string {
	return fmt.Sprintf("the pod stays until %s, while the load balancer of Service %s finds the pods on other nodes", moment.Stamp(e.Until), e.Service)
}

// checkHandover is for balancers that send only to nodes with a ready pod. They notice a new node as late as a lost one.
func (x Isolator) checkHandover(ctx context.Context, pod *corev1.Pod, services []coverage.Service, delay time.Duration) error {
	for _, service := range services {
		if !service.ExternalLocal {
			continue
		}
		others, err := x.othersReady(ctx, pod, service.Name.Name, labels.Set(service.Selector))
		if err != nil {
			return err
		}
		if until := handoverTime(pod, others, delay, x.Clock.Now()); !until.IsZero() {
			return TooEarlyError{service.Name.Name, until}
		}
	}
	return nil
}

// handoverTime is when the first of the other pods has been ready for the delay.
// It is zero if that is past, if the pod's node keeps one, or if there is none to wait for.
func handoverTime(pod *corev1.Pod, others []*corev1.Pod, delay time.Duration, now time.Time) time.Time {
	if len(others) == 0 || sharesNode(pod, others) {
		return time.Time{}
	}
	since := workload.ReadySince(slices.MinFunc(others, func(a, b *corev1.Pod) int { return workload.ReadySince(a).Compare(workload.ReadySince(b)) }))
	// A status has whole seconds, so the pod may have turned ready at the very end of this one.
	until := since.Add(time.Second + delay)
	// A node whose clock is far ahead must not delay the drain.
	if moment.HasCome(until, now) || since.Sub(now) >= delay {
		return time.Time{}
	}
	return until
}
