// Package gate answers one question: may this node go now? It does no I/O of its own.
package gate

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

// Gate is one row of the table.
type Gate struct {
	Name turn.Gate
	// Scope is whom it stops, unless its check knows better.
	Scope   Scope
	Applies Purpose
	When    Moment
	// Halts marks the gates that stop the roll for a bad update.
	Halts bool
	// Routine marks the gates that an urgent turn skips.
	Routine bool
	Check   func(Case) Verdict
	// Advice is nil where waiting is all that it takes, or the reason already says what to do.
	Advice func(cause turn.Block, node string) string
}

// Scope says whom a closed gate stops.
type Scope int

const (
	// Everyone in the pool is stopped, so its queue stays as it is.
	Everyone Scope = iota + 1
	// ThisNode is stopped for a reason of its own, and should let others pass.
	ThisNode
	// Conflicts stops the nodes that may not be out together with those that are.
	Conflicts
)

// Purpose is what a node goes for. A Gate has a set of them.
type Purpose int

// The purposes.
const (
	Reboot Purpose = 1 << iota
	Retirement
	Hold
)

// Moment is when a gate is checked. A Gate has a set of them.
type Moment int

const (
	// BeforeQueue gates need only the node itself, so each agent checks its own. A closed one keeps the node aside.
	BeforeQueue Moment = 1 << iota
	// BeforeTurn gates are checked by the head of the queue. Both kinds are checked afresh before the cordon.
	BeforeTurn
	// DuringTurn gates cost no request. A closed one rolls back a turn that has not asked for its reboot.
	DuringTurn
	// BeforeEviction gates hold up each batch of evictions.
	BeforeEviction
	// BeforeReboot gates hold up a node that is drained.
	BeforeReboot
	// LastMoment gates cost no request, and are checked once more after the messages that announce the reboot.
	LastMoment
)

// Case is one node that wants to go, and the lock as it will be written.
type Case struct {
	Self    node.Summary
	Purpose Purpose
	Lock    lock.State
	Policy  policy.Policy
	Now     time.Time
	Sources
}

// Check runs the gates of those moments, and reads no more than it needs to name what stops the node.
func Check(c Case, when Moment) Verdict {
	var result Verdict
	c = c.particular()
	for g := range gatesFor(c, when) {
		result = result.and(g.judge(c))
		if !result.IsOpen() && (g.When&BeforeQueue != 0 || result.Stop().Scope == Everyone) {
			break
		}
	}
	return result
}

// CheckEach runs every gate of those moments that usually has one of the scopes.
func CheckEach(c Case, when Moment, scopes ...Scope) Verdict {
	var result Verdict
	c = c.particular()
	for g := range gatesFor(c, when) {
		if slices.Contains(scopes, g.Scope) {
			result = result.and(g.judge(c))
		}
	}
	return result
}

// Halts gives the closed gates that halt the roll.
func Halts(c Case) (stops []Stop) {
	c = c.particular()
	for g := range gatesFor(c, BeforeTurn) {
		if g.Halts {
			stops = append(stops, g.judge(c).Stops...)
		}
	}
	return stops
}

// particular goes by what the node itself says: its pool, and whether its turn is a hold.
func (c Case) particular() Case {
	if c.Self.Name != "" {
		c.Policy = c.Policy.For(c.Self.Labels)
	}
	if c.Purpose == Reboot && c.Self.Hold {
		c.Purpose = Hold
	}
	return c
}

func gatesFor(c Case, when Moment) iter.Seq[Gate] {
	return func(yield func(Gate) bool) {
		for _, g := range table {
			if g.Applies&c.Purpose != 0 && g.When&when != 0 && (!g.Routine || !c.Self.Urgent) && !yield(g) {
				return
			}
		}
	}
}

func (g Gate) judge(c Case) Verdict {
	verdict := g.Check(c)
	if verdict.unseen {
		verdict = g.asReported(c)
	}
	for i, stop := range verdict.Stops {
		verdict.Stops[i].Gate, verdict.Stops[i].Scope = g.Name, cmp.Or(stop.Scope, g.Scope)
		verdict.Stops[i].Halts = g.Halts && stop.Cause != turn.CauseUnreadable
	}
	for i := range verdict.Warnings {
		verdict.Warnings[i].Gate = g.Name
	}
	return verdict
}

// asReported repeats what the agents have said of a gate that the caller cannot read.
func (g Gate) asReported(c Case) Verdict {
	switch reported := c.Lock.Reported(c.Policy.Pool); {
	case reported.Gate == g.Name:
		return Verdict{Stops: []Stop{{Block: reported, Scope: Everyone}}}
	case c.Self.Blocked.Gate == g.Name:
		return Verdict{Stops: []Stop{{Block: c.Self.Blocked, Scope: ThisNode}}}
	}
	return Verdict{}
}

// Precedes tells whether the head of the queue checks one gate before another.
func Precedes(first, second turn.Gate) bool {
	index := func(name turn.Gate) int {
		return slices.IndexFunc(table, func(g Gate) bool { return g.Name == name && g.When&BeforeTurn != 0 })
	}
	return index(first) < index(second)
}
