package agent

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/agent/alerts"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/drain"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// pollInterval paces what cannot be watched, and the retry of a fresh read that failed.
const pollInterval = 10 * time.Second

// check fills in the finding that the action asks for, if it asks for one.
func (p *pass) check(ctx context.Context, action turn.Action) bool {
	switch action {
	case turn.CheckOwnGates:
		p.findings.OwnGates = turn.Found(p.ownGates(ctx, Watched).Block)
	case turn.CheckAllGates:
		p.findings.AllGates = turn.Found(p.allGates(ctx).Block)
	case turn.CheckQuorum:
		p.findings.Quorum = turn.Found(p.quorum(ctx).Block)
	case turn.DrainOnce:
		p.findings.Drain = p.drainOnce(ctx)
	case turn.CheckDaemons:
		p.findings.Daemons = turn.Found(p.missingDaemon(ctx))
	case turn.CheckWorkloads:
		p.findings.Workloads = turn.Found(p.unsettledWorkload(ctx))
	default:
		return false
	}
	return true
}

// heed takes note of a verdict's warnings and of when it may change.
func (p *pass) heed(verdict gate.Verdict) gate.Verdict {
	p.wakeBy(verdict.RecheckAt)
	for _, warning := range verdict.Warnings {
		p.warnOnce(warning)
	}
	return verdict
}

func (p *pass) ownGates(ctx context.Context, how Freshness) gate.Verdict {
	return p.heed(gate.Own(p.gateCase(), func() ([]*corev1.Pod, error) { return p.Cluster.Pods(ctx, how) }))
}

// allGates is the last look before the cordon.
func (p *pass) allGates(ctx context.Context) gate.Verdict {
	if own := p.ownGates(ctx, Fresh); !own.Open {
		return own
	}
	return p.heed(gate.Check(ctx, p.gateCase(), sources{p, Fresh}))
}

// quorum is read afresh, since pods are evicted on its word.
func (p *pass) quorum(ctx context.Context) gate.Verdict {
	verdict := p.heed(gate.Quorum(ctx, p.gateCase(), sources{p, Fresh}).Standing())
	if !verdict.Open {
		p.wakeBy(p.now.Add(pollInterval))
		for _, guard := range p.Config.Gates.Quorum {
			p.wakeOn(ctx, guard.Workload)
		}
	}
	return verdict
}

// wakeOn has a change of the workload start another pass.
func (p *pass) wakeOn(ctx context.Context, ref workload.Ref) {
	_, _ = p.Cluster.Workload(ctx, ref, Watched)
}

func (p *pass) drainOnce(ctx context.Context) turn.Finding {
	guard := &drainGuard{pass: p}
	result := p.Cluster.Drain(ctx, p.record().Since, guard)
	p.wakeAt = moment.Sooner(p.wakeAt, result.RetryAt)
	cause := turn.Block{Gate: turn.GateDrain, Reason: result.Reason}
	if len(result.Blockers) > 0 {
		cause.Subject = result.Blockers[0].Pod
	}
	switch {
	case result.Failure != "":
		cause.Reason = result.Failure
		return turn.Finding{Result: turn.Broken, Block: cause}
	case result.Done:
		return turn.Finding{Result: turn.Clear}
	case guard.short.Holds():
		cause.Gate, cause.Subject = turn.GateQuorum, guard.short.Subject
	}
	return turn.Found(cause)
}

// drainGuard keeps the drain to the quorum.
type drainGuard struct {
	*pass
	short turn.Block
}

func (g *drainGuard) MayEvict(ctx context.Context) drain.Permit {
	verdict := g.quorum(ctx)
	g.short = verdict.Block
	return drain.Permit{Open: verdict.Open, Reason: verdict.Block.Reason, Surge: verdict.Surge}
}

func (g *drainGuard) IsOut(name string) bool { return g.lock().Holds(name) }

func (g *drainGuard) RunsElsewhere(ctx context.Context, placement workload.Placement) (bool, error) {
	nodes, err := g.Cluster.Nodes(ctx)
	if err != nil {
		return false, err
	}
	return gate.RunsElsewhere(g.gateCase(), placement, nodes), nil
}

// sources gives the gates their facts.
type sources struct {
	*pass
	how Freshness
}

func (s sources) Nodes(ctx context.Context) ([]node.Summary, error) { return s.Cluster.Nodes(ctx) }

func (s sources) Workload(ctx context.Context, ref workload.Ref) (workload.Status, error) {
	return s.Cluster.Workload(ctx, ref, s.how)
}

func (s sources) KuredLock(ctx context.Context) (string, error) {
	return s.Cluster.KuredLock(ctx, s.how)
}

// alertMemory is the last answer of the alert sources, which cannot be watched.
type alertMemory struct {
	found alerts.Finding
	err   error
	until time.Time
}

func (s sources) Alerts(ctx context.Context) (alerts.Finding, error) {
	if !s.Config.Alerts.Enabled() {
		return alerts.Finding{}, nil
	}
	memory := &s.alerts
	if s.how == Fresh || !s.now.Before(memory.until) {
		memory.found, memory.err = s.Cluster.Alerts(ctx)
		memory.until = s.Clock.Now().Add(min(s.Config.Period, pollInterval))
	}
	s.wakeBy(memory.until)
	return memory.found, memory.err
}
