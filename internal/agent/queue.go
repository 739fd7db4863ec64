package agent

import (
	"cmp"
	"context"
	"errors"

	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/coordinator"
	"github.com/noderota/noderota/internal/gate"
	"github.com/noderota/noderota/internal/schedule"
	"github.com/noderota/noderota/internal/state/lock"
	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// queue is how a reconcile ends: it shows what the node waits for, takes or keeps its slot, and has the coordinator's part done.
type queue struct {
	parts       *Parts
	store       *store
	alarm       *alarm
	narrator    *narrator
	checker     *checker
	upkeep      *upkeep
	own         schedule.Own
	coordinator coordinator.Coordinator
	// trustsOffers is false until the lock has been seen without one for this node: an offer from before may be of any age.
	trustsOffers bool
	// tendedFrom is the version of the Node from which the agent last brought its part of the lock up to date.
	tendedFrom string
}

// remember takes note of what the last observation showed, or that it failed.
func (q *queue) remember(failure error) {
	if failure != nil {
		q.coordinator.Outage()
		q.trustsOffers = false
		return
	}
	_, offered := q.store.lock.OfferTo(q.store.name())
	q.trustsOffers = q.trustsOffers || (!offered && q.store.lockErr == nil)
	q.coordinator.See(q.store.coordination())
}

func (q *queue) wait(ctx context.Context, step turn.Step) (progress, error) {
	defer q.tellOfRefusal()
	defer q.store.tune()
	if err := q.showWait(ctx, step); err != nil {
		return settled, err
	}
	s, contends := q.store, step.Action == turn.Contend && !q.store.now.Before(q.store.refusal.RetryAt)
	if fault := s.lockFault(); fault.Holds() {
		if contends {
			return settled, q.narrator.announce(ctx, fault)
		}
		return settled, nil
	}
	if err := q.showRefusal(ctx, step); err != nil {
		return settled, err
	}
	q.remember(nil)
	next, write, err := q.nextLock(ctx, contends)
	if errors.Is(err, errOutdated) {
		return again, nil
	}
	q.alarm.set(next.WakeAt)
	if write && err == nil {
		err = s.writeLock(ctx, next.Lock)
	}
	switch {
	case err != nil:
		return settled, err
	case write:
		q.narrator.tellOfOthers(next)
		return again, nil
	case contends:
		return q.showPosition(ctx)
	}
	return settled, nil
}

// nextLock is the first change that this agent has to make to the lock, if there is one.
func (q *queue) nextLock(ctx context.Context, contends bool) (next schedule.Result, write bool, err error) {
	s := q.store
	if next, write = q.own.Tend(s.lock, s.summary, s.config.Policy, s.now); write {
		return next, true, q.confirmNode(ctx)
	}
	q.alarm.set(next.WakeAt)
	offer, offered := s.lock.OfferTo(s.name())
	if s.lock.IsAbsent(s.name()) || (offered && !q.trustsOffers) {
		next.Lock.Return(s.name())
		return next, true, nil
	}
	if offered && contends {
		if write, err = q.take(ctx, &next.Lock, offer); write || err != nil {
			return next, write, err
		}
	}
	return q.coordinator.Step(s.coordination(), q.checker.coordinatorSources(ctx))
}

var errOutdated = errors.New("the watch lags")

// confirmNode comes before each write that follows from the Node. The coordinator goes by a fresh read,
// so a second write from the same copy may only be undoing its work.
func (q *queue) confirmNode(ctx context.Context) error {
	if version := q.store.self.ResourceVersion; q.tendedFrom != version {
		q.tendedFrom = version
		return nil
	}
	if current, err := q.store.isNodeCurrent(ctx); !current {
		return cmp.Or(err, errOutdated)
	}
	return nil
}

// take checks the gates against the very lock that it changes, so that two nodes never count on each other.
// An offer that is of no use is left for the coordinator to withdraw.
func (q *queue) take(ctx context.Context, state *lock.State, offer lock.Offer) (taken bool, err error) {
	s := q.store
	if at := q.coordinator.OfferSince(offer).Add(schedule.Deference(s.lock, s.name())); s.now.Before(at) {
		q.alarm.set(at)
		return false, nil
	}
	if err := s.refreshPolicy(ctx); err != nil {
		return false, err
	}
	verdict := gate.Check(s.gateCase(gate.Known{}), gate.BeforeTurn|gate.DuringTurn)
	if q.alarm.set(verdict.RecheckAt); !verdict.IsOpen() || offer != schedule.OfferFor(&s.summary, s.config.Policy) {
		return false, nil
	}
	// With the marks of the turn's beginning in it, the entry need not be written again for the cordon.
	begun := node.Edit(s.self, s.record, s.notes)
	advance(begun, move{turn.Step{Action: turn.Begin}, s.facts()}, &s.view)
	schedule.Take(state, s.name(), s.slotFor(begun.Record), s.config.Policy)
	coordinator.StepDown(state, s.name())
	return true, nil
}

// showPosition names no other node, unless the coordinator has told this one: that would be a new series and a new log line on every node at every turn.
func (q *queue) showPosition(ctx context.Context) (_ progress, err error) {
	s := q.store
	refusal, told := s.refusal, s.lock.WaitOf(s.name())
	if _, paused := s.lock.PauseOf(s.config.Policy, s.now); told.Gate == turn.GatePause && !paused {
		// A coordinator that has gone cannot take its word back.
		told = lock.Wait{}
	}
	if told.Holds() && told.Nodes[0] == s.name() && !told.IsFullLock() {
		err = q.narrator.announce(ctx, told.Block)
		return s.refusal != refusal, err
	}
	cause := told.Block
	if !cause.Holds() {
		if cause = schedule.Ahead(s.lock, s.config.Policy, s.now); !cause.Holds() || cause.Gate == turn.GateLock {
			cause = turn.Block{Gate: turn.GateQueue, Reason: "other nodes are ahead in the queue"}
		}
	}
	q.narrator.show(cause)
	err = s.editNodeIfAllowed(ctx, func(d *node.Draft) { d.Record.Blocked = turn.Block{} })
	return s.refusal != refusal, err
}

func (q *queue) showWait(ctx context.Context, step turn.Step) (err error) {
	s := q.store
	if step.Action == turn.Wait {
		if err = q.keepSlot(ctx); err == nil {
			err = q.upkeep.keepHeld(ctx)
		}
	} else {
		err = q.upkeep.keep(ctx, step)
	}
	switch {
	case err != nil:
		return err
	case step.Action == turn.Rest:
		q.narrator.show(s.refusal.Block)
	case step.Action != turn.Contend:
		return q.narrator.announce(ctx, step.Block)
	case s.refusal.Block.Holds():
		return q.narrator.announce(ctx, s.refusal.Block)
	}
	return nil
}

func (q *queue) tellOfRefusal() {
	if refusal := q.store.refusal; refusal.Block.Holds() {
		q.alarm.set(refusal.RetryAt)
		q.narrator.warnOnce(report.WriteRefused, refusal.Block.Reason)
	}
}

// showRefusal leaves word in the lock of a refusal that the Node cannot be made to show.
func (q *queue) showRefusal(ctx context.Context, step turn.Step) error {
	s := q.store
	reason := s.refusal.Block.Reason
	if step.Block.Gate == turn.GateRefused && s.record.Blocked != step.Block {
		reason = step.Block.Reason
	}
	if reason == "" && s.lock.RefusalOf(s.name()) == "" {
		return nil
	}
	if state := s.lock.Clone(); state.NoteRefusal(s.name(), reason) {
		return s.writeLock(ctx, state)
	}
	return nil
}

// keepSlot renews the node's entry, and has it mirror the record.
func (q *queue) keepSlot(ctx context.Context) error {
	s := q.store
	held, holds := s.slot()
	switch isPastDrain := s.record.MayGoDown() || s.record.Recovery.Booted || s.record.Phase == turn.Held; {
	case !holds && (!isPastDrain || s.record.Unlocked || s.lock.Holds(s.name()) || !s.lockTakesAnother()):
		return nil
	case s.record.Unlocked:
		return s.releaseSlot(ctx)
	}
	wanted := s.slotFor(s.record)
	if moment.HasCome(schedule.RenewAt(held, wanted), s.now) {
		if err := s.writeSlot(ctx, s.record); err != nil {
			return err
		}
		held = wanted
	}
	q.alarm.set(schedule.RenewAt(held, wanted))
	return nil
}
