package agent

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/health"
	"github.com/noderota/noderota/internal/schedule"
	"github.com/noderota/noderota/internal/state/lock"
	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// upkeep keeps the Node of an agent that is in no turn up to date: its waiting marks, its probation and its notes.
type upkeep struct {
	store    *store
	alarm    *alarm
	narrator *narrator
	recovery *recovery
	taints   backOff
}

// backOff paces something that others keep undoing.
type backOff struct {
	times int
	until time.Time
}

func (b *backOff) strike(now time.Time) {
	const first, longest = 10 * time.Second, time.Hour
	b.until = now.Add(min(first<<min(b.times, 10), longest))
	b.times++
}

// keep makes at most one write. The step is Rest, StandAside or Contend.
func (u *upkeep) keep(ctx context.Context, step turn.Step) error {
	s := u.store
	notes, hadTaint, lostTaint := u.notes(ctx), s.record.Taint != "", false
	wantsTaint := false
	err := s.editNodeIfAllowed(ctx, func(d *node.Draft) {
		// Only the lock says who the canary is, but no soak outlasts the probation.
		if d.Notes = notes; notes.Lock == s.config.Lock.String() && (s.lockErr == nil || !notes.Probation.IsOn()) {
			canary, _, _ := s.lock.Canary(s.name())
			d.KeepForSoak(canary.UID == s.self.UID && notes.Probation.IsOn())
		}
		if step.Action == turn.Rest {
			markIdle(d, &s.view)
			return
		}
		lostTaint = d.LostTaint()
		if d.Record.NoteDemands(s.facts()); markWaiting(d, step.Block, &s.view) && !lostTaint && !s.now.Before(u.taints.until) {
			d.Taint(s.config.Marks.PreferNoScheduleTaint)
			wantsTaint = !hadTaint && d.Record.Taint != ""
		} else if lostTaint {
			d.Untaint()
		}
	})
	if err == nil && (lostTaint || (wantsTaint && s.record.Taint == "")) {
		return u.giveUpTaint(ctx, step)
	}
	u.alarm.set(u.taints.until)
	return err
}

// keepHeld shows an update that comes during a hold, which may last for days.
func (u *upkeep) keepHeld(ctx context.Context) error {
	s := u.store
	if s.record.Phase != turn.Held {
		return nil
	}
	return s.editNodeIfAllowed(ctx, func(d *node.Draft) { d.Record.NoteDue(s.facts()) })
}

// giveUpTaint goes on without the taint for a while, when something has removed or refused it.
func (u *upkeep) giveUpTaint(ctx context.Context, step turn.Step) error {
	s := u.store
	if s.now.Before(u.taints.until) {
		return nil
	}
	u.taints.strike(s.now)
	const format = "something removes or refuses the taint %s; the node waits without it, and it is tried again less and less often"
	u.narrator.warnOnce(report.WriteRefused, fmt.Sprintf(format, s.config.Marks.PreferNoScheduleTaint))
	s.refusal = turn.Refusal{}
	return u.keep(ctx, step)
}

func (u *upkeep) notes(ctx context.Context) turn.Notes {
	s := u.store
	notes := s.notes
	if notes.Lock != "" && notes.Lock != s.config.Lock.String() {
		return notes
	}
	if notes.SentinelError = ""; s.sentinel.Err != nil {
		notes.Lock, notes.SentinelError = s.config.Lock.String(), s.sentinel.Err.Error()
	}
	if notes.Probation.IsOn() {
		notes = u.judged(ctx, notes)
	}
	// The copy must outlast a lock that has gone back.
	keeps := notes.Safeguards != "" || cmp.Or(s.lock.Coordinator.Node, s.lock.Keeper) == s.name()
	if keeps && s.lockErr == nil && !s.memory.isAheadOf(s.lock) && !s.lock.Predates(lock.ParseSafeguards(notes.Safeguards)) {
		if notes.Safeguards = s.lock.Safeguards().Encode(); notes.Safeguards != "" {
			notes.Lock = s.config.Lock.String()
		}
	}
	if u.alarm.set(notes.Expiry()); moment.HasCome(notes.Expiry(), s.now) {
		return notes.Expired()
	}
	return notes
}

// judged is the notes after a verdict on a node on probation.
func (u *upkeep) judged(ctx context.Context, notes turn.Notes) turn.Notes {
	s, p := u.store, &notes.Probation
	// The soak of an unstable canary waits for this very end.
	if p.Unstable == "" {
		p.Until = schedule.ProbationEnd(s.lock, s.summary, s.config.Policy, s.now)
	}
	switch result := u.recovery.judge(ctx, health.Trial{Probation: *p, WasHealthy: true, InService: notes.Booted}); {
	case result.Fault.Cause == turn.CauseUnreadable:
	case result.Verdict == health.Good:
		notes.Probation, notes.Proven = turn.Probation{}, !notes.Booted.IsZero()
	default:
		// A removal taint excuses a node only if it came while nothing was wrong with it.
		result.Dismissed = node.HasRemovalTaint(s.self.Spec.Taints) && (p.Dismissed || result.Verdict != health.Bad)
		*p = result.Probation
	}
	return notes
}
