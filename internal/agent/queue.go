package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
)

const (
	// claimSpacing is the mean time between two waiting nodes' claims, so that the first is seen before the second.
	claimSpacing = 100 * time.Millisecond
	// watcherSpread does the same for idle nodes, whose number is not known.
	watcherSpread = 10 * time.Second
	// After quickPasses hand-overs with no turn, each node keeps the next place for passDwell.
	// That bounds the requests when every node is blocked for a reason of its own.
	quickPasses, passDwell = 3, 10 * time.Second
	// retakePause lets a watch catch up with the fresh read that ended a turn.
	retakePause = 2 * time.Second
)

// queueMemory times the next place on this agent's own clock.
type queueMemory struct {
	next      lock.Next
	changedAt time.Time
	// troubleAt is when this agent first saw a holder that needs looking after.
	troubleAt  time.Time
	waiting    int
	gaveBackAt time.Time
}

func (p *pass) stagger(waiting int) time.Duration {
	return time.Duration(p.spread * float64(time.Duration(waiting+1)*claimSpacing))
}

// nextUnchangedSince is when this agent last saw the next place change.
func (p *pass) nextUnchangedSince() time.Time {
	if memory := &p.queue; memory.changedAt.IsZero() || memory.next != p.lock().Next {
		memory.next, memory.changedAt, memory.waiting = p.lock().Next, p.now, p.lock().Waiting
	}
	return p.queue.changedAt
}

// mayClaim tells whether the next place is free, and this agent's moment to claim it has come.
func (p *pass) mayClaim(wantsTurn bool) bool {
	next, free := p.lock().Next, p.nextUnchangedSince()
	if next.Node != "" && (!next.Watching || !wantsTurn) {
		free = free.Add(next.Lapse())
	}
	if wantsTurn {
		return p.isDue(free.Add(p.stagger(p.lock().Waiting)))
	}
	if p.queue.troubleAt.After(free) {
		free = p.queue.troubleAt
	}
	return p.isDue(free.Add(time.Duration(p.spread * float64(watcherSpread))))
}

// serveQueue is the duty of a node that does not want the next place: to pass it on,
// and where nobody waits, to look after a holder that has gone silent.
func (p *pass) serveQueue(ctx context.Context) (progress, error) {
	if !p.hasLock() {
		return settled, nil
	}
	p.nextUnchangedSince()
	watch := p.holdersInTrouble() && !p.record().Phase.IsOut()
	if p.lock().Next.Node != p.name() {
		if watch && p.mayClaim(false) {
			return again, p.editLock(ctx, func(s *lock.State) { s.Claim(p.name(), p.now, true) })
		}
		return settled, nil
	}
	nodes, err := p.Cluster.Nodes(ctx)
	if err != nil {
		return settled, fmt.Errorf("reading the nodes: %w", err)
	}
	if more, err := p.tendHolders(ctx, nodes); more == again || err != nil {
		return more, err
	}
	if chosen, _ := gate.Choose(p.gateCase(), nodes); chosen.Name != "" || !watch {
		return again, p.handOver(ctx, chosen.Name, nodes)
	}
	return settled, p.keepNext(ctx, turn.Block{}, true)
}

// lead is the pass of the next node: the only one that reads the cluster-wide gates.
func (p *pass) lead(ctx context.Context) (progress, error) {
	nodes, err := p.Cluster.Nodes(ctx)
	if err != nil {
		return settled, p.stay(ctx, gate.Unreadable(turn.GateNodeHealth, "the nodes", err))
	}
	if more, err := p.tendHolders(ctx, nodes); more == again || err != nil {
		return more, err
	}
	c := p.gateCase()
	verdict := p.heed(gate.Check(ctx, c, sources{p, Watched}))
	rival, fits := gate.Choose(c, nodes)
	next := p.lock().Next
	outranked := next.Yields() && fits && rival.QueuedSince.Before(p.record().Queue.Since)
	switch {
	case verdict.Open && outranked:
		return again, p.handOver(ctx, rival.Name, nodes)
	case verdict.Open && !p.isDue(p.queue.gaveBackAt.Add(retakePause)):
		p.show(turn.Block{Gate: turn.GateQueue, Reason: "the node has only just given up a turn"})
		return settled, p.keepNext(ctx, turn.Block{}, false)
	case verdict.Open:
		return again, p.take(ctx, nodes)
	case rival.Name == "" || verdict.Scope == gate.Everyone || (verdict.Scope == gate.Misfits && (!fits || verdict.Block.Gate == turn.GateLock)):
	case next.Passes >= quickPasses && !p.isDue(p.leadingSince().Add(passDwell)):
	case verdict.Scope == gate.Misfits:
		return again, p.handOver(ctx, rival.Name, nodes)
	default:
		// The next step finds the node standing aside, and passes the place on.
		return again, p.editNode(ctx, func(d *node.Draft) {
			d.Record.Queue.GiveWay(p.now, verdict.Block)
			d.Record.Blocked = verdict.Block
		})
	}
	return settled, p.stay(ctx, verdict)
}

// leadingSince is when this node got the next place, by its own clock: it sets that time as it answers.
func (p *pass) leadingSince() time.Time {
	if next := p.lock().Next; !next.Renewed.IsZero() {
		return next.Since
	}
	return p.now
}

// stay keeps the next place behind a closed gate, and tells the other waiters if it stops them too.
func (p *pass) stay(ctx context.Context, verdict gate.Verdict) error {
	// That the lock is held can be seen in the lock.
	if verdict.Block.Gate == turn.GateLock && p.lock().Holds(verdict.Block.Subject) {
		p.show(verdict.Block)
		if err := p.editNode(ctx, func(d *node.Draft) { d.Record.Blocked = turn.Block{} }); err != nil {
			return err
		}
		return p.keepNext(ctx, turn.Block{}, false)
	}
	if err := p.announce(ctx, verdict.Block); err != nil {
		return err
	}
	var shared turn.Block
	if verdict.Scope == gate.Everyone {
		shared = p.record().Blocked
	}
	return p.keepNext(ctx, shared, false)
}

func (p *pass) keepNext(ctx context.Context, shared turn.Block, watching bool) error {
	next := p.lock().Next
	if next.Blocked == shared && next.Watching == watching && !p.isDue(next.Renewed.Add(lock.NextRenewal)) {
		return nil
	}
	p.wakeBy(p.now.Add(lock.NextRenewal))
	since := p.leadingSince()
	return p.editLock(ctx, func(s *lock.State) {
		s.Next.Since, s.Next.Renewed, s.Next.Blocked, s.Next.Watching = since, p.now, shared, watching
	})
}

// take writes the very lock that the gates were checked against, so that two nodes never count on each other.
func (p *pass) take(ctx context.Context, nodes []node.Summary) error {
	entry := lock.HolderFor(p.self(), *p.record(), p.now, p.Config.LockTTL)
	return p.editLock(ctx, func(s *lock.State) {
		s.Put(entry)
		c := p.gateCase()
		c.Lock = *s
		successor, _ := gate.Choose(c, nodes)
		s.HandOver(successor.Name, p.now, nodes)
		s.Next.Passes = 0
	})
}

func (p *pass) handOver(ctx context.Context, to string, nodes []node.Summary) error {
	return p.editLock(ctx, func(s *lock.State) { s.HandOver(to, p.now, nodes) })
}
