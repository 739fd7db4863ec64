package forecast

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderota/noderota/internal/rota"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

const (
	// grain is how finely a wide roll is followed: its nodes start in batches of this part of those that are out.
	grain = 16
	// mostIdleSteps is more than a year of daily windows that open and close with no turn.
	mostIdleSteps = 1000
	// mostRollbacks is more than a week of windows that a turn does not fit into.
	mostRollbacks = 10
)

// run is a roll on its way. A node that is out has no entry in its lock: the gates count it by its phase,
// which costs them far less.
type run struct {
	now, wakeAt time.Time
	rules       policy.Policy
	lock        lock.State

	members      map[string]*member
	kinds        map[kind]*line
	lines        []*line
	out, notable []*member
	spare        *member
	sketch       sketch

	result Forecast
}

func (r *run) toTheEnd() Forecast {
	for idle := 0; idle < mostIdleSteps; idle++ {
		timed := len(r.result.Turns)
		r.wakeAt = time.Time{}
		r.out = slices.DeleteFunc(r.out, r.comesBack)
		r.tendCanaries()
		r.startTurns()
		for _, m := range r.out {
			if r.wake(m.endAt); m.recheckAt.Before(m.rebootAt) {
				r.wake(m.recheckAt)
			}
		}
		if r.wakeAt.IsZero() {
			break
		}
		if r.now = r.wakeAt; len(r.result.Turns) > timed {
			idle = 0
		}
	}
	r.noteUntimed()
	return r.result
}

func (r *run) wake(at time.Time) { r.wakeAt = moment.Sooner(r.wakeAt, at) }

func (r *run) caseOf(m *member, sources gate.Sources) gate.Case {
	return gate.Case{Self: m.Summary, Purpose: gate.Reboot, Lock: r.lock, Policy: r.rules, Now: r.now, Sources: sources}
}

// comesBack ends a turn whose time is up, and rolls back one that a gate closes on before it has asked for its reboot.
func (r *run) comesBack(m *member) bool {
	if moment.HasCome(m.endAt, r.now) {
		r.finish(m)
		return true
	}
	if !moment.HasCome(m.recheckAt, r.now) || !r.now.Before(m.rebootAt) {
		return false
	}
	verdict := gate.Check(r.caseOf(m, gate.Unseen{}), gate.DuringTurn)
	if m.recheckAt = verdict.RecheckAt; verdict.IsOpen() {
		return false
	}
	m.requeue()
	r.release(m)
	if m.rollbacks++; m.rollbacks > mostRollbacks {
		cause := turn.Block{Gate: turn.GateWindow, Reason: "each window closes before a turn gets to its reboot"}
		m.line.givenUp, m.line.stop = true, gate.Stop{Block: cause, Scope: gate.Everyone}
	}
	return true
}

func (r *run) finish(m *member) {
	m.Phase, m.Ready, m.Cordoned, m.Requested = turn.Idle, true, m.staysCordoned, false
	m.Health.Booted, m.Health.ProbationUntil, m.Health.Fault, m.System = r.now, time.Time{}, "", m.pool.latest.System
	r.lock.Unwatch(m.Name)
	if r.release(m); !m.Cordoned {
		r.spare = m
	} else if !slices.Contains(r.notable, m) {
		r.notable = append(r.notable, m)
	}
	closes := m.pool.windowCloses
	r.result.Turns[m.Name] = Turn{Start: m.startAt, End: r.now, MissesWindow: !m.Urgent && moment.HasCome(closes, m.startAt)}
	r.result.End = r.now
}

func (r *run) release(m *member) {
	m.pool.changes++
	r.lock.Put(m.slot)
	rota.Release(&r.lock, m.Summary, r.rules, r.now)
}

// tendCanaries does what their own agents would.
func (r *run) tendCanaries() {
	for _, roll := range slices.Clone(r.lock.Rolls) {
		for _, canary := range roll.Canaries {
			for m := r.members[canary.Node]; m != nil; {
				step := rota.Next(rota.Facts{Now: r.now, Self: m.Summary, Lock: r.lock, Policy: r.rules.For(m.Labels)})
				if step.Action != rota.MarkSoak && step.Action != rota.MarkHealth {
					if step.WakeAt.After(r.now) {
						r.wake(step.WakeAt)
					}
					break
				}
				r.lock = step.Lock
				m.pool.changes++
			}
		}
	}
}

// startTurns gives slots to the first in the queue whose gates are open, until none are.
func (r *run) startTurns() {
	open := slices.DeleteFunc(slices.Clone(r.lines), func(l *line) bool { return !r.mayQueue(l) || r.isStillFull(l) })
	for len(open) > 0 {
		first := slices.MinFunc(open, func(a, b *line) int { return cmp.Compare(a.waiting[0].position, b.waiting[0].position) })
		started := r.startBatch(first)
		stop := first.stop
		open = slices.DeleteFunc(open, func(l *line) bool {
			if !started && (l == first || (l.crowd == first.crowd && stop.Scope == gate.Everyone)) {
				l.stop, l.stoppedAt = stop, l.crowd.pool.changes
				return true
			}
			return l == first && !r.mayQueue(l)
		})
	}
}

// isStillFull spares the gates a question from each pool whenever a turn ends in another.
func (r *run) isStillFull(l *line) bool {
	sharesSlots := r.rules.Fleet != nil && r.rules.Fleet.MaxNodesOut != nil
	return !sharesSlots && l.stop.Gate == turn.GateLock && l.stop.Scope == gate.Everyone && l.stoppedAt == l.crowd.pool.changes
}

// mayQueue asks the gates that need only the first node of the line, and so change only with time.
func (r *run) mayQueue(l *line) bool {
	if len(l.waiting) == 0 || l.givenUp {
		return false
	}
	if at := moment.Later(l.opensAt, l.waiting[0].notBefore); r.now.Before(at) {
		r.wake(at)
		return false
	}
	if r.now.Before(l.closesAt) {
		return true
	}
	verdict := gate.Check(r.caseOf(l.waiting[0], gate.Unseen{}), gate.BeforeQueue)
	switch {
	case verdict.IsOpen():
		l.closesAt = cmp.Or(verdict.RecheckAt, r.now.AddDate(1, 0, 0))
		return true
	case verdict.RecheckAt.After(r.now):
		l.opensAt = verdict.RecheckAt
		r.wake(l.opensAt)
	default:
		l.givenUp, l.stop = true, verdict.Stop()
	}
	return false
}

// startBatch starts the first node of the line. In a wide roll it starts several at once if the last of them may go
// with the others out, since no gate opens because more nodes are.
func (r *run) startBatch(l *line) bool {
	for size := min(1+len(r.out)/grain, len(l.waiting)); size > 0; size /= 2 {
		batch := l.waiting[:size]
		last := batch[size-1]
		if r.now.Before(last.notBefore) {
			continue
		}
		for _, m := range batch[:size-1] {
			m.Phase = turn.Cordoning
		}
		nodes := r.draw(batch)
		verdict := gate.Check(r.caseOf(last, gate.OnlyNodes{Listed: nodes}), gate.BeforeTurn)
		for _, m := range batch {
			m.Phase = turn.Waiting
		}
		if l.stop = verdict.Stop(); !verdict.IsOpen() {
			if verdict.RecheckAt.After(r.now) {
				r.wake(verdict.RecheckAt)
			}
			continue
		}
		for _, m := range batch {
			rota.Occupy(&r.lock, slotOf(m, r.now), m.Summary, nodes, r.rules, r.now)
			m.slot, _ = r.lock.Holder(m.Name)
			r.lock.Release(m.Name)
			m.startAt, m.recheckAt = r.now, l.closesAt
			m.enter(turn.Cordoning, 0, r.now)
		}
		r.out, l.waiting = append(r.out, batch...), l.waiting[size:]
		return true
	}
	return false
}

func slotOf(m *member, since time.Time) lock.Holder {
	return lock.Holder{Node: m.Name, UID: m.UID, Kind: lock.Reboot, Since: since, Hold: m.Hold}
}

// enter works out the rest of a turn that has spent that long in the phase.
func (m *member) enter(phase turn.Phase, spent time.Duration, now time.Time) {
	toReboot, toEnd := m.pool.length.left(phase, spent)
	m.Phase, m.rebootAt, m.endAt = phase, now.Add(toReboot), now.Add(toEnd)
	if phase != turn.Held && (!m.Hold || phase == turn.Recovering) {
		return
	}
	// A hold takes the time that it was asked for, where a reboot would be.
	held := m.holdFor
	if phase == turn.Held {
		held -= spent
	}
	_, recovery := m.pool.length.left(turn.Recovering, 0)
	if m.endAt = m.rebootAt.Add(held + recovery); held <= 0 {
		m.endAt = time.Time{}
	}
}

// requeue keeps the node's position, as a rollback for a closed gate does.
func (m *member) requeue() {
	m.Phase, m.Ready, m.Cordoned = turn.Waiting, true, m.staysCordoned
	l := m.line
	i, _ := slices.BinarySearchFunc(l.waiting, m, func(a, b *member) int {
		return cmp.Or(a.notBefore.Compare(b.notBefore), cmp.Compare(a.position, b.position))
	})
	l.waiting = slices.Insert(l.waiting, i, m)
}

func (r *run) noteUntimed() {
	for _, m := range r.out {
		r.result.Untimed[m.Name] = turn.Block{Gate: turn.GateLock, Subject: m.Name, Reason: "its hold has no known end"}
	}
	for _, l := range r.lines {
		for _, m := range l.waiting {
			r.result.Untimed[m.Name] = l.stop.Block
		}
		// A pool that waits for another is not the cause.
		if blocked := r.result.Blocked; len(l.waiting) > 0 && l.stop.Scope == gate.Everyone && (!blocked.Holds() || blocked.Gate == turn.GateAfter) {
			r.result.Blocked, r.result.End = l.stop.Block, time.Time{}
		}
	}
}
