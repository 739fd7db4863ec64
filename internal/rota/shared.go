package rota

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

// Standing is what the lock alone shows of the gates that stop every node.
type Standing struct {
	Paused, Halted bool
	// Block is the gravest of them, other than a lock that is in use.
	Block turn.Block
}

// StandingOf costs no request. For the gates that would, it goes by what the head of the queue has reported.
// The nodes are nil for a caller that has not listed them.
func StandingOf(state lock.State, nodes []node.Summary, rules policy.Policy, now time.Time) (s Standing) {
	var pause turn.Block
	stops := checkLock(state, rules, now).Stops
	if nodes != nil {
		c := gate.Case{Purpose: gate.Reboot, Lock: state, Policy: rules, Now: now, Sources: gate.OnlyNodes{Listed: nodes}}
		stops = append(gate.Halts(c), slices.DeleteFunc(stops, func(stop gate.Stop) bool { return stop.Halts })...)
	}
	for _, stop := range stops {
		switch {
		case stop.Gate == turn.GatePause:
			s.Paused, pause = true, stop.Block
		case stop.Halts && !s.Halted:
			s.Halted, s.Block = true, stop.Block
		case !s.Block.Holds() && !s.Paused && !showsInLock(stop.Block, state):
			s.Block = stop.Block
		}
	}
	s.Block = cmp.Or(s.Block, pause)
	return s
}

// Ahead is what a node that joins the queue waits for, as far as the lock shows it.
func Ahead(state lock.State, rules policy.Policy, name string, now time.Time) turn.Block {
	shared, head := checkLock(state, rules, now).Block(), state.Head
	if shared.Holds() || head.Node == "" || head.Node == name || head.Watching {
		return shared
	}
	return turn.Block{Gate: turn.GateLock, Subject: head.Node, Reason: "node " + head.Node + " is next"}
}

func checkLock(state lock.State, rules policy.Policy, now time.Time) gate.Verdict {
	c := gate.Case{Purpose: gate.Reboot, Lock: state, Policy: rules, Now: now, Sources: gate.Unseen{}}
	return gate.CheckEach(c, gate.BeforeTurn, gate.Everyone, gate.ThisNode)
}

func showsInLock(block turn.Block, state lock.State) bool {
	return block.Gate == turn.GateLock && state.Holds(block.Subject)
}
