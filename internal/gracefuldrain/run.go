// Package gracefuldrain is the webhook that keeps a pod running, out of its Services, until load balancers have caught up.
// Its replicas have no leader: what one began, any other can finish.
package gracefuldrain

import (
	"context"
	"net"
	"sync"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/noderota/noderota/internal/gracefuldrain/admit"
	"github.com/noderota/noderota/internal/gracefuldrain/certs"
	"github.com/noderota/noderota/internal/gracefuldrain/coverage"
	"github.com/noderota/noderota/internal/gracefuldrain/isolator"
	"github.com/noderota/noderota/internal/gracefuldrain/notice"
	"github.com/noderota/noderota/internal/gracefuldrain/review"
)

// Options are all required.
type Options struct {
	Settings Settings
	Client   kubernetes.Interface
	// Dynamic reads the custom resources that expose Services.
	Dynamic dynamic.Interface
	Clock   clock.Clock
	Log     logrus.FieldLogger
	// Listener gets the reviews, over TLS. MetricsListener gets /metrics, /healthz and /readyz. Run closes both.
	Listener, MetricsListener net.Listener
}

// replica is one running webhook.
type replica struct {
	Options
	index     *coverage.Index
	keeper    *certs.Keeper
	judge     admit.Judge
	reaper    *isolator.Reaper
	metrics   *metrics
	readiness *readiness
}

// Run serves until ctx ends, then for ShutdownDelay, and then until the deletes that it is delaying are over.
func Run(ctx context.Context, options Options) error {
	if err := options.Settings.Check(); err != nil {
		_, _ = options.Listener.Close(), options.MetricsListener.Close()
		return err
	}
	var background sync.WaitGroup
	defer background.Wait()
	// The watches outlive ctx, since the last reviews need them.
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	r := newReplica(working, options)
	for _, loop := range []func(context.Context){r.keeper.Run, r.reaper.Run, r.judge.FinishSurges, r.watchHealth} {
		background.Go(func() { loop(working) })
	}
	return r.serve(ctx)
}

func newReplica(ctx context.Context, options Options) *replica {
	settings := options.Settings
	r := &replica{Options: options, readiness: newReadiness()}
	r.index = coverage.Watch(ctx, options.Client, options.Dynamic, admit.IsSpecial)
	r.keeper = certs.New(certs.Options{
		Client: options.Client, Clock: options.Clock, Log: options.Log, Replicas: r.replicaNames,
		Configuration: settings.Configuration, Replica: settings.Replica, Lifetime: settings.CertificateLifetime,
	})
	shared := isolator.Isolator{
		Client: options.Client, Clock: options.Clock, Index: r.index,
		Board: notice.NewBoard(ctx, options.Client, options.Log), Configuration: r.keeper.LastSeen,
	}
	r.judge = admit.Judge{Isolator: shared, Delay: settings.Delay, SurgeTimeout: settings.SurgeTimeout, LeaveTimeout: settings.LeaveTimeout}
	r.reaper = &isolator.Reaper{Isolator: shared}
	r.metrics = newMetrics(r.reaper, r.keeper)
	return r
}

func (r *replica) replicaNames(ctx context.Context) (names []string, err error) {
	pods, err := admit.Replicas(ctx, r.Client, r.Settings.Namespace)
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names, err
}

func (r *replica) decide(ctx context.Context, request review.Request) review.Answer {
	if r.readiness.isProbe(request) {
		return review.Answer{}
	}
	decision := r.judge.Decide(ctx, request)
	r.metrics.count(request.Operation, decision.Outcome)
	return decision.Answer
}
