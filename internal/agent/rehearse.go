package agent

import (
	"context"
	"errors"
	"time"

	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// rehearsalInterval paces a dry run, in which every due node reads the gates for itself.
const rehearsalInterval = 5 * time.Minute

// rehearsal is the last result of a dry run.
type rehearsal struct {
	due, open    bool
	since, until time.Time
	cause        turn.Block
}

// rehearse is the whole pass of --dry-run. It writes nothing to the cluster.
func (p *pass) rehearse(ctx context.Context) error {
	r := &p.rehearsal
	if !p.sentinel && !p.requested() {
		*r = rehearsal{}
		p.show(turn.Block{})
		return nil
	}
	if !r.due {
		r.due, r.since = true, p.now
	}
	if p.isDue(r.until) {
		verdict := p.allGates(ctx)
		if err := p.decoded.lockErr; err != nil && !errors.Is(err, lease.ErrMissing) {
			verdict = gate.Verdict{Block: p.queueBlock()}
		}
		if verdict.Open && !r.open {
			p.Log.Info("dry run: would take the lock, then cordon, drain and reboot the node")
		}
		r.open, r.cause = verdict.Open, verdict.Block
		r.until = moment.Sooner(p.now.Add(min(p.Config.Period, rehearsalInterval)), verdict.RecheckAt)
		p.wakeBy(r.until)
		// With the Sweep that ends the pass, this leaves no watch of all nodes open.
		p.Cluster.Sweep()
	}
	p.show(r.cause)
	return nil
}
