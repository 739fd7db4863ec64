package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
)

// Slot is one run's part in the lock: at most one slot, for the node that it is draining, or else a position in the queue.
type Slot struct {
	// Update is that of a lease.Client.
	Update func(context.Context, func(*lock.State) error) error
	Clock  clock.PassiveClock
	// Owner tells this run's entry from another's.
	Owner       string
	TTL         time.Duration
	IgnorePause bool

	// node is the one for which the run may have an entry, and head the name under which it may be the head of the queue.
	node, head string
	renewed    time.Time
	memory     rota.Memory
}

// Admission is the answer to a node that wants to evict.
type Admission struct {
	gate.Verdict
	// Queues says that the node waits only for its turn.
	Queues bool
	WakeAt time.Time
}

// Admit checks the gates and takes the slot in one compare-and-swap. So an empty node needs no
// slot, and one that expired during an outage is taken anew before the next eviction.
func (s *Slot) Admit(ctx context.Context, caseAt func(now time.Time) gate.Case) (result Admission, err error) {
	held, now := s.node, s.Clock.Now().UTC()
	err = s.Update(ctx, func(state *lock.State) error {
		now = s.Clock.Now().UTC()
		result, held = s.judge(state, caseAt(now))
		return nil
	})
	switch {
	case err != nil:
		// The write may have landed.
		s.node = cmp.Or(s.node, held)
	case held != s.node:
		s.node, s.renewed = held, now
	}
	return result, err
}

// judge edits the lock, and also returns the node whose slot is ours once that has been written.
func (s *Slot) judge(state *lock.State, c gate.Case) (Admission, string) {
	c.Lock = s.asJudged(*state, c)
	switch holder, held := c.Lock.Holder(c.Self.Name); {
	case held && holder.Owner == s.Owner:
		return Admission{Verdict: gate.Check(c, gate.DuringTurn|gate.BeforeEviction)}, c.Self.Name
	case held && holder.Failure == "":
		return Admission{Verdict: stoppedBy(turn.Block{Gate: turn.GateLock, Reason: heldByOthers(holder)})}, s.node
	case held || !c.Self.Ready:
		// The node is out already.
		return Admission{Verdict: gate.Check(c, gate.DuringTurn|gate.BeforeEviction)}, s.node
	}
	// One write gives up the last node's slot and takes this one's, so that no roll cuts in.
	movesSlot := s.release(&c.Lock)
	s.release(state)
	verdict := gate.Check(c, gate.BeforeTurn)
	f := s.facts(*state, c)
	f.Contends, f.MovesSlot, f.Gates = true, movesSlot, &verdict
	switch step := s.follow(state, f); step.Action {
	case rota.Take:
		return Admission{Verdict: verdict}, c.Self.Name
	case rota.GiveWay:
		return Admission{Verdict: gate.Verdict{Stops: verdict.Stops}}, ""
	default:
		return Admission{Verdict: stoppedBy(cmp.Or(verdict.Block(), step.Block)), Queues: true, WakeAt: step.WakeAt}, ""
	}
}

// asJudged is a copy in which the slots of killed drains have expired, and the silent nodes of the group have failed.
// Any other holder has failed only once an agent says so, since this machine's clock may be off.
func (s *Slot) asJudged(state lock.State, c gate.Case) lock.State {
	judged := state.Clone()
	for _, h := range state.Holders {
		if h.Kind == lock.Retire || c.RetiresToo(h.Node) {
			judged.ExpireHolder(h, c.Now)
		}
	}
	if s.IgnorePause {
		judged.Pause, judged.Pauses = lock.Pause{}, nil
	}
	return judged
}

func (s *Slot) facts(state lock.State, c gate.Case) rota.Facts {
	nodes, _ := c.Nodes()
	return rota.Facts{
		Now: c.Now, Self: c.Self, Lock: state, Policy: c.Policy, Findings: rota.Findings{Nodes: nodes, HasNodes: true},
		Slot: lock.Holder{Node: c.Self.Name, UID: c.Self.UID, Kind: lock.Retire, Owner: s.Owner, Since: c.Now, Renewed: c.Now, TTL: s.TTL},
	}
}

// follow makes rota's changes to the lock, all for one write, until it takes the slot or waits.
func (s *Slot) follow(state *lock.State, f rota.Facts) rota.Step {
	for {
		s.memory = s.memory.Seeing(*state, f.Now)
		f.Lock, f.Memory = *state, s.memory
		if name := node.QueueName(f.Self.Name, true); state.Head.Node == name {
			s.head = name
		}
		step := rota.Next(f)
		if step.Action == rota.Wait || step.Action == rota.GiveWay {
			return step
		}
		if *state = step.Lock; step.Action == rota.Take {
			return step
		}
	}
}

// HandOver is for a node that no longer waits, and may be the head of the queue.
func (s *Slot) HandOver(ctx context.Context, c gate.Case) error {
	return s.Update(ctx, func(state *lock.State) error {
		s.follow(state, s.facts(*state, c))
		return nil
	})
}

func stoppedBy(block turn.Block) gate.Verdict {
	return gate.Verdict{Stops: []gate.Stop{{Block: block, Scope: gate.Everyone}}}
}

func heldByOthers(holder lock.Holder) string {
	if holder.Kind == lock.Retire {
		return "another `noderota drain` holds this node's lock slot; if it was killed, the slot expires after " + holder.TTL.String()
	}
	return "the node's agent still holds the lock"
}

func (s *Slot) release(state *lock.State) (had bool) {
	before := len(state.Holders)
	state.Holders = slices.DeleteFunc(state.Holders, func(h lock.Holder) bool { return h.Kind == lock.Retire && h.Owner == s.Owner })
	return len(state.Holders) < before
}

// Renew frees the slot instead if it is no longer in use.
func (s *Slot) Renew(ctx context.Context, inUse bool) error {
	now, kept := s.Clock.Now().UTC(), false
	err := s.Update(ctx, func(state *lock.State) error {
		holder, held := state.Holder(s.node)
		// A slot that has expired may have been counted as free.
		if kept = inUse && held && holder.Owner == s.Owner && holder.Trouble(now) == ""; kept {
			holder.Renewed = now
			state.Put(holder)
		} else {
			s.release(state)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("renewing the lock: %w", err)
	}
	if s.renewed = now; !kept {
		s.node = ""
	}
	return nil
}

// Leave ends the run's part in the lock. With no head, the waiting nodes choose one.
func (s *Slot) Leave(ctx context.Context) error {
	if s.node == "" && s.head == "" {
		return nil
	}
	return s.Update(ctx, func(state *lock.State) error {
		if s.release(state); state.Head.Node == s.head {
			state.Head = lock.Head{}
		}
		return nil
	})
}
