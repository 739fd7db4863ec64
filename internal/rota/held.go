package rota

import (
	"slices"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// tendHeld is the head's look at the held nodes, whose own agents may be off.
// One that has been released gets the time of a reboot to return.
func tendHeld(f Facts) (step Step, needed bool) {
	step = Step{Action: MarkHeld, Lock: f.Lock.Clone()}
	for _, h := range f.Lock.Holders {
		i := slices.IndexFunc(f.Nodes, func(n node.Summary) bool { return h.Held && n.UID == h.UID })
		switch isHeld := i >= 0 && f.Nodes[i].Phase == turn.Held && !f.Nodes[i].Released; {
		case i < 0 || h.Failure != "":
		case !isHeld && h.Deadline.IsZero():
			h.Renewed, h.Deadline = f.Now, f.Now.Add(f.Policy.In(h.Pool).RebootTimeout)
			step.Lock.Put(h)
		case isHeld && !h.Deadline.IsZero():
			h.Deadline = time.Time{}
			step.Lock.Put(h)
		default:
			step.noteOverdueHold(h, f.Now)
		}
	}
	return step, !slices.Equal(step.Lock.Holders, f.Lock.Holders)
}

// tendOwnHold needs no other agent.
func tendOwnHold(f Facts) (step Step, needed bool) {
	h, _ := f.Lock.Holder(f.Self.Name)
	if h.UID != f.Self.UID || f.retires() || !moment.HasCome(overdueHoldAt(h), f.Now) {
		return Step{}, false
	}
	step = Step{Action: MarkHeld, Lock: f.Lock.Clone()}
	step.noteOverdueHold(h, f.Now)
	return step, true
}

func (s *Step) noteOverdueHold(h lock.Holder, now time.Time) {
	if moment.HasCome(overdueHoldAt(h), now) {
		h.OverdueTold = true
		s.Lock.Put(h)
		s.Notices = append(s.Notices, Notice{IsHeldTooLong, h.Node, h.UID, "it was to be released by " + moment.Stamp(h.HeldUntil) + " (--for)"})
	}
}

// overdueHoldAt is when people are to be told that a hold has outlasted its --for, and zero for never.
func overdueHoldAt(h lock.Holder) time.Time {
	if h.OverdueTold || !h.Deadline.IsZero() {
		return time.Time{}
	}
	return h.HeldUntil
}

// tendCordons strikes deleted nodes off the list of --cordon-blocked.
func tendCordons(f Facts) (step Step, needed bool) {
	for _, c := range f.Lock.Cordoned {
		switch fresh, fetched := f.fetched(c.Node); {
		case slices.ContainsFunc(f.Nodes, func(n node.Summary) bool { return n.UID == c.UID }):
		case !fetched:
			return Step{Action: FetchNode, Node: c.Node}, true
		case fresh.UID != c.UID:
			return f.write(MarkCordons, func(s *lock.State) { s.UnlistCordon(c.UID) }), true
		}
	}
	return Step{}, false
}

// watchedSince has a time for each entry that never runs out, so that some agent notices if its Node is released or deleted.
func (f Facts) watchedSince() (times []time.Time) {
	for _, h := range f.Lock.Holders {
		if h.Held && h.UID != f.Self.UID {
			times = append(times, f.Memory.unchangedSince(h))
		}
	}
	for _, c := range f.Lock.Cordoned {
		if c.UID != f.Self.UID {
			times = append(times, c.Since)
		}
	}
	return times
}
