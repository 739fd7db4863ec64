package rota

import (
	"slices"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// tendHolders is the head's first duty: it frees the slots of nodes that are gone, and writes down which have failed.
// A retirement leaves that to the agents, which can report it.
func tendHolders(f Facts) (step Step, needed bool) {
	switch {
	case !f.HasNodes:
		return Step{Action: ReadNodes}, true
	case f.NodesErr != nil:
		return waitAt(f, gate.Stop{Block: gate.Unreadable(turn.GateNodeHealth, "the nodes", f.NodesErr), Scope: gate.Everyone}, time.Time{}), true
	case f.retires():
		return Step{}, false
	}
	step = Step{Action: MarkFailed, Lock: f.Lock.Clone()}
	for _, h := range f.Lock.Holders {
		// No watch is trusted with the word that a Node was deleted or unlocked.
		missing := !isAmong(h, f.Nodes)
		switch fresh, fetched := f.fetched(h.Node); {
		case missing && !fetched:
			return Step{Action: FetchNode, Node: h.Node}, true
		case missing && !isAmong(h, f.Fetched):
			if step.Lock.Release(h.Node); fresh.UID != h.UID && h.IsAtRisk() {
				step.lose(lock.Lost{Node: h.Node, At: f.Now, Reason: "its Node was deleted between its reboot and its recovery", Canary: h.Canary}, h.UID)
			}
		case h.IsAtRisk() && slices.ContainsFunc(f.Nodes, func(n node.Summary) bool { return n.UID == h.UID && n.Dismissed }):
			h.Dismissed = true
			step.Lock.Put(h)
		case moment.HasCome(f.Memory.overdueAt(h), f.Now) && step.Lock.ExpireHolder(h, f.Now):
			step.Notices = append(step.Notices, Notice{HasFailed, h.Node, h.UID, h.Trouble(f.Now)})
		}
	}
	if !slices.Equal(step.Lock.Holders, f.Lock.Holders) {
		return step, true
	}
	if step, needed = tendHeld(f); needed {
		return step, true
	}
	if step, needed = tendCordons(f); needed {
		return step, true
	}
	return tendProbation(f)
}

func isAmong(h lock.Holder, nodes []node.Summary) bool {
	return slices.ContainsFunc(nodes, func(n node.Summary) bool {
		return n.Name == h.Node && n.UID == h.UID && (!n.Unlocked || h.Kind == lock.Retire)
	})
}

func (f Facts) aHolderNeedsAnAgent() bool {
	return slices.ContainsFunc(f.Lock.Holders, func(h lock.Holder) bool { return !isAmong(h, f.Nodes) || h.Trouble(f.Now) != h.Failure })
}

// troubleAt is from when a holder needs looking after by this node, and zero for never.
func (f Facts) troubleAt(h lock.Holder) time.Time {
	isSelf := h.Node == f.Self.Name
	switch {
	case isSelf && h.UID == f.Self.UID && h.Kind == lock.Reboot:
		return time.Time{}
	case h.Failure != "", isSelf && h.UID != f.Self.UID:
		return f.Memory.unchangedSince(h)
	}
	return f.Memory.overdueAt(h)
}

func (f Facts) troubles() (times []time.Time) {
	for _, h := range f.Lock.Holders {
		times = append(times, f.troubleAt(h))
	}
	for _, entry := range f.Lock.Probation {
		times = append(times, f.probationTroubleAt(entry))
	}
	return append(times, f.watchedSince()...)
}

// firstTrouble is since when a node has needed looking after, and zero if none does.
func (f Facts) firstTrouble() (first time.Time) {
	for _, at := range f.troubles() {
		if moment.HasCome(at, f.Now) {
			first = moment.Sooner(first, at)
		}
	}
	return first
}

// nextTrouble is when one more will, or more is to be reported of one.
func (f Facts) nextTrouble() (next time.Time) {
	times := f.troubles()
	for _, entry := range f.Lock.Probation {
		times = append(times, f.nextReport(entry))
	}
	for _, h := range f.Lock.Holders {
		times = append(times, overdueHoldAt(h))
	}
	for _, at := range times {
		if at.After(f.Now) {
			next = moment.Sooner(next, at)
		}
	}
	return next
}
