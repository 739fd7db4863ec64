package gracefuldrain

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/noderota/noderota/internal/gracefuldrain/review"
)

const (
	// ProbeWebhook is the entry of the configuration that reaches replicas which are not yet Ready.
	// It selects only what has ProbeLabel. Without that entry there is no probe.
	ProbeWebhook = "probe.graceful-drain.noderota.io"
	ProbeLabel   = "noderota.io/probe"

	probePrefix = "noderota-probe-"
	// quietStart is how long a start may take before its cause is logged.
	quietStart = 10 * time.Second
)

// readiness stays good once it is: a replica whose watches break still knows enough to answer.
type readiness struct {
	// probeName is that of a pod that does not exist, and is this replica's alone.
	probeName string
	reached   atomic.Bool
	// waitsFor is nil once the replica is ready.
	waitsFor atomic.Pointer[string]
}

func newReadiness() *readiness {
	r := &readiness{probeName: probePrefix + strings.ToLower(rand.Text())}
	r.waitsFor.Store(new("starting"))
	return r
}

func (r *readiness) fault() string {
	if reason := r.waitsFor.Load(); reason != nil {
		return *reason
	}
	return ""
}

func (r *readiness) isProbe(request review.Request) bool {
	if request.Name == r.probeName {
		r.reached.Store(true)
	}
	return request.DryRun && strings.HasPrefix(request.Name, probePrefix)
}

// watchHealth makes the replica ready, and from then on logs when its view of the cluster breaks and recovers.
func (r *replica) watchHealth(ctx context.Context) {
	started, logged := r.Clock.Now(), ""
	for {
		problem, pause := errors.Join(r.index.Problem(), r.index.RouteProblem()), 5*time.Second
		if r.readiness.waitsFor.Load() != nil {
			// Replicas that probe in step would each get the other's probe from a Service that takes turns.
			problem, pause = r.becomeReady(ctx), wait.Jitter(min(50*time.Millisecond+r.Clock.Since(started)/50, time.Second), 3)
		}
		switch {
		case ctx.Err() != nil:
		case problem == nil && logged != "":
			logged = ""
			r.Log.Info("The replica works normally again")
		case problem != nil && problem.Error() != logged && r.Clock.Since(started) > quietStart:
			logged = problem.Error()
			r.Log.WithError(problem).Warn("The replica is not fully working")
		}
		select {
		case <-ctx.Done():
			return
		case <-r.Clock.After(pause):
		}
	}
}

func (r *replica) becomeReady(ctx context.Context) error {
	_, problem := r.keeper.Certificate(nil)
	if problem = errors.Join(problem, r.index.Problem()); problem == nil {
		problem = r.probe(ctx)
	}
	if problem != nil {
		r.readiness.waitsFor.Store(new(problem.Error()))
		return problem
	}
	r.readiness.waitsFor.Store(nil)
	r.Log.Info("Ready")
	return nil
}

// probe has the API server call this replica. Since a failed call is ignored, nothing else would
// show a firewall in between, or a CA bundle that has not arrived.
func (r *replica) probe(ctx context.Context) error {
	isProbeEntry := func(webhook admissionregistrationv1.ValidatingWebhook) bool { return webhook.Name == ProbeWebhook }
	if !slices.ContainsFunc(r.keeper.LastSeen().Webhooks, isProbeEntry) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	pod := metav1.ObjectMeta{Namespace: r.Settings.Namespace, Name: r.readiness.probeName, Labels: map[string]string{ProbeLabel: "true"}}
	err := r.Client.PolicyV1().Evictions(pod.Namespace).Evict(ctx, &policyv1.Eviction{
		ObjectMeta: pod, DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
	})
	switch {
	case r.readiness.reached.Load():
		return nil
	case err != nil && !apierrors.IsNotFound(err):
		return fmt.Errorf("probing through the API server: %w", err)
	default:
		return errors.New("no call from the API server has reached this pod; a firewall or NetworkPolicy may be blocking its port")
	}
}
