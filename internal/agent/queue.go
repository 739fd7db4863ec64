package agent

import (
	"context"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// queue is how a reconcile ends: it shows what the node waits for, keeps its slot, and carries out what rota says.
type queue struct {
	parts    *Parts
	store    *store
	alarm    *alarm
	narrator *narrator
	checker  *checker
	spread   float64
	memory   rota.Memory
}

// remember takes note of what the last observation showed, or that it failed.
func (q *queue) remember(failure error) {
	if failure != nil {
		q.memory = q.memory.AfterOutage()
	} else {
		q.memory = q.memory.Seeing(q.store.lock, q.store.now)
	}
}

func (q *queue) wait(ctx context.Context, step turn.Step) (progress, error) {
	if err := q.showWait(ctx, step); err != nil {
		return settled, err
	}
	s, contends := q.store, step.Action == turn.Contend
	if fault := s.lockFault(); fault.Holds() {
		if contends {
			return settled, q.narrator.announce(ctx, fault)
		}
		return settled, nil
	}
	q.remember(nil)
	next, err := rota.Decide(rota.Facts{
		Now: s.now, Self: s.summary, Lock: s.lock, Policy: s.config.Policy, Memory: q.memory,
		Contends: contends, Slot: s.slotFor(s.record), Spread: q.spread,
	}, q.checker.sources(ctx, Watched))
	if err != nil {
		return settled, err
	}
	q.alarm.set(next.WakeAt)
	switch {
	case next.Action == rota.Wait && contends:
		return q.showPosition(ctx, next)
	case next.Action == rota.Wait:
		return settled, nil
	case next.Action == rota.GiveWay:
		// The next step finds the node standing aside, and hands over.
		return again, s.editNode(ctx, func(d *node.Draft) { d.Record.GiveWay(s.now, next.Block) })
	}
	if err := s.writeLock(ctx, next.Lock); err != nil {
		return settled, err
	}
	q.narrator.tellOfOthers(next)
	return again, nil
}

func (q *queue) showWait(ctx context.Context, step turn.Step) (err error) {
	s := q.store
	switch step.Action {
	case turn.Rest:
		q.narrator.show(turn.Block{})
		return s.editNode(ctx, func(d *node.Draft) { markIdle(d, &s.view) })
	case turn.Contend:
		return s.editNode(ctx, func(d *node.Draft) { markWaiting(d, turn.Block{}, &s.view) })
	case turn.StandAside:
		err = s.editNode(ctx, func(d *node.Draft) { markWaiting(d, step.Block, &s.view) })
	case turn.Wait:
		err = q.keepSlot(ctx)
	}
	if err != nil {
		return err
	}
	return q.narrator.announce(ctx, step.Block)
}

// showPosition asks rota again after an announcement, which the head may have to pass on to the others.
func (q *queue) showPosition(ctx context.Context, waiting rota.Step) (progress, error) {
	s := q.store
	if !waiting.Announce {
		q.narrator.show(waiting.Block)
		return settled, s.editNode(ctx, func(d *node.Draft) { d.Record.Blocked = turn.Block{} })
	}
	before := s.self
	err := q.narrator.announce(ctx, waiting.Block)
	return s.self != before, err
}

// keepSlot renews the node's entry, and has it mirror the record.
func (q *queue) keepSlot(ctx context.Context) error {
	s := q.store
	held, holds := s.slot()
	switch {
	case !holds:
		return nil
	case s.record.Unlocked:
		return s.releaseSlot(ctx)
	}
	wanted := s.slotFor(s.record)
	if moment.HasCome(rota.RenewAt(held, wanted), s.now) {
		if err := s.confirmSlot(ctx, s.record); err != nil {
			return err
		}
		held = wanted
	}
	q.alarm.set(rota.RenewAt(held, wanted))
	return nil
}
