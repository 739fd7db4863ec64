package agent

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/cluster/balancer"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/object"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/policy"
)

// sources gives the gates and rota their facts, for one decision.
type sources struct {
	ctx     context.Context
	how     Freshness
	cluster Cluster
	checker *checker
	nodes   func() ([]node.Summary, error)
}

func (c *checker) sources(ctx context.Context, how Freshness) *sources {
	cluster := c.parts.Cluster
	return &sources{ctx, how, cluster, c, sync.OnceValues(func() ([]node.Summary, error) { return cluster.Nodes(ctx) })}
}

// check also takes note of the verdict's warnings, and of when it may change.
func (s *sources) check(when gate.Moment) gate.Verdict {
	if store := s.checker.store; when == gate.BeforeQueue {
		if until := store.waking.sleepsUntil(s.ctx, &store.view); !until.IsZero() {
			s.checker.alarm.set(until)
			return gate.Verdict{Stops: []gate.Stop{{Block: store.summary.Blocked, Scope: gate.Everyone}}}
		}
	}
	verdict := gate.Check(s.checker.store.gateCase(s), when)
	s.checker.alarm.set(verdict.RecheckAt)
	for _, warning := range verdict.Warnings {
		s.checker.narrator.warnOnce(report.QuorumWaived, warning.Reason)
	}
	return verdict
}

// CheckOther leaves the warnings to that node's own agent.
func (s *sources) CheckOther(n node.Summary) gate.Verdict {
	c := s.checker.store.gateCase(s)
	c.Self = n
	verdict := gate.Check(c, gate.BeforeTurn)
	s.checker.alarm.set(verdict.RecheckAt)
	return verdict
}

func (s *sources) CheckGates() gate.Verdict       { return s.check(gate.BeforeTurn) }
func (s *sources) Nodes() ([]node.Summary, error) { return s.nodes() }
func (s *sources) Pods() ([]*corev1.Pod, error)   { return s.cluster.Pods(s.ctx, s.how) }
func (s *sources) KuredLock() (string, error)     { return s.cluster.KuredLock(s.ctx, s.how) }

func (s *sources) Workload(ref workload.Ref) (workload.Status, error) {
	return s.cluster.Workload(s.ctx, ref, s.how)
}

func (s *sources) FetchNode(name string) (node.Summary, error) {
	fetched, err := s.cluster.FetchNode(s.ctx, name)
	if apierrors.IsNotFound(err) {
		return node.Deleted(name), nil
	}
	if err != nil {
		return node.Summary{}, err
	}
	return node.Summarize(fetched), nil
}

func (s *sources) Alerts(pool policy.Policy) (gate.Alerts, error) {
	c, rules := s.checker, pool.Gates.Alerts
	if !c.parts.Config.Alerts.Enabled() && len(rules.Queries) == 0 {
		return gate.Alerts{}, nil
	}
	found, err := c.alerts.get(s, rules, s.cluster.Alerts)
	return gate.Alerts(found), err
}

// Required is polled, because a watch would have to keep all of the objects.
func (s *sources) Required(required policy.Requirement) (object.Finding, error) {
	return s.checker.required.get(s, required, s.cluster.Required)
}

func (s *sources) Balancers() ([]balancer.Service, error) {
	c := s.checker
	if c.servicesForbidden {
		return nil, nil
	}
	services, err := s.cluster.Balancers(s.ctx)
	if c.servicesForbidden = apierrors.IsForbidden(err); c.servicesForbidden {
		c.parts.Log.WithError(err).Warn("may not read Services or EndpointSlices, so turns do not wait for load balancers")
		return nil, nil
	}
	return services, err
}

func (s *sources) AgentOn(site workload.Site) (workload.Presence, error) {
	return s.checker.agents.on(s.ctx, site)
}

func (s *sources) HostActivity() (gate.Activity, error) {
	c := s.checker
	with, err := c.parts.Machine.Busy(s.ctx)
	if c.activity.Busy = with != ""; c.activity.Busy {
		c.activity.With, c.activity.LastBusy = with, c.store.now
	}
	return c.activity, err
}

func (s *sources) CanReboot() error     { return s.checker.parts.Machine.CanReboot(s.ctx) }
func (s *sources) SentinelError() error { return s.checker.store.sentinel.Err }
