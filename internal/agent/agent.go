package agent

import (
	"context"
	"errors"
	"hash/fnv"
	"math"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

const (
	// A pass is cut off at these, so that a fault cannot spin.
	mostSteps, mostLostRaces = 60, 6
	// stepTimeout bounds the requests of one step.
	stepTimeout = time.Minute

	// tick is the precision of the times that an agent stores and compares.
	tick = time.Millisecond

	firstRetry, longestRetry = 200 * time.Millisecond, 15 * time.Second
)

// Agent takes one node through its turns. All that matters after a kill is in the API; the rest saves work.
type Agent struct {
	Parts
	settings policy.Policy
	node     *kube.Tracked[*corev1.Node]
	lease    *kube.Tracked[*coordinationv1.Lease]
	// spread, between 0 and 1, keeps agents from acting at the same moment.
	spread float64

	decoded   decoded
	start     startUp
	queue     queueMemory
	holders   []sighting
	alerts    alertMemory
	attempt   *attempt
	told      told
	rehearsal rehearsal
	// settled holds the displaced workloads that were seen ready again.
	settled  []string
	failures int
}

// New sends no request.
func New(parts Parts) *Agent {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(parts.Config.NodeID))
	const mixer = 0x9e3779b97f4a7c15 // names that differ in one digit must land far apart
	return &Agent{
		Parts: parts, settings: parts.Config.Policy,
		node: kube.Track(parts.Node), lease: kube.Track(parts.Lease),
		spread: float64(hash.Sum64()*mixer) / math.MaxUint64,
	}
}

// Pass takes steps until there is nothing to do but wait.
// It returns when it wants to run again if nothing changes; zero is never.
func (a *Agent) Pass(ctx context.Context) time.Time {
	p := &pass{Agent: a}
	if err := p.run(ctx); err != nil {
		if ctx.Err() == nil {
			p.show(blockOf(err))
		}
		// Watches stay as they are: a passing fault is no reason to list the cluster again.
		a.failures++
		return a.Clock.Now().Add(min(firstRetry<<min(a.failures-1, 10), longestRetry))
	}
	a.failures = 0
	a.Cluster.Sweep()
	return p.wakeAt
}

// pass is one run of steps, with the latest view of the Node and the lock.
type pass struct {
	*Agent
	view
	findings turn.Findings
	wakeAt   time.Time
}

// progress says whether a step leaves more to do at once.
type progress bool

const (
	again   progress = true
	settled progress = false
)

func (p *pass) run(ctx context.Context) error {
	lostRaces := 0
	for range mostSteps {
		more, err := p.step(ctx)
		if kube.LostRace(err) && lostRaces < mostLostRaces {
			lostRaces++
			p.findings = turn.Findings{}
			continue
		}
		if err != nil || more == settled {
			return err
		}
	}
	return errors.New("the Node or the lock keeps changing")
}

func (p *pass) step(ctx context.Context) (progress, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := p.observe(ctx); err != nil {
		return settled, err
	}
	next := turn.Next(p.facts())
	switch {
	case next.Action == turn.HandsOff:
		return settled, p.handsOff(next.Block)
	case p.Config.DryRun:
		return settled, p.rehearse(ctx)
	}
	if more, err := p.prepare(ctx); more == again || err != nil {
		return more, err
	}
	p.wakeBy(next.Until)
	return p.carryOut(ctx, next)
}

func (p *pass) carryOut(ctx context.Context, step turn.Step) (progress, error) {
	switch step.Action {
	case turn.Rest:
		return p.rest(ctx)
	case turn.Wait:
		return p.wait(ctx, step.Block)
	case turn.StandAside:
		return p.standAside(ctx, step.Block)
	case turn.Contend:
		return p.contend(ctx)
	}
	if p.check(ctx, step.Action) {
		return again, nil
	}
	return again, p.change(ctx, step)
}

// wakeBy asks for another pass at that time, if it is still to come.
func (p *pass) wakeBy(t time.Time) {
	if t.After(p.now) {
		p.wakeAt = moment.Sooner(p.wakeAt, t.Add(tick-1).Truncate(tick))
	}
}

// isDue tells whether that time has come, and asks for a pass then if it has not.
func (p *pass) isDue(t time.Time) bool {
	p.wakeBy(t)
	return !p.now.Before(t)
}

// stuck is an error that is no fault of the API server.
type stuck struct{ turn.Block }

func (s stuck) Error() string { return s.Reason }

func blockOf(err error) turn.Block {
	if s, ok := errors.AsType[stuck](err); ok {
		return s.Block
	}
	return turn.Block{Gate: turn.GateAPI, Reason: "a request to the API server failed: " + kube.Cause(err)}
}
