package rota

import (
	"slices"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
)

// slots are those of the lock as the order of the queue imagines them. The gates have the last word.
type slots struct {
	// failed nodes have no slot, and do not come back.
	inTurn, failed []kind
	pools          map[string]poolSlots
}

type poolSlots struct {
	limits gate.Limits
	after  []string
	// blocked says that the head of the queue has found a gate closed, which time alone may not open.
	blocked bool
}

func slotsOf(state lock.State, nodes []node.Summary, rules policy.Policy) slots {
	out := slots{pools: map[string]poolSlots{}}
	for i := range nodes {
		n := &nodes[i]
		if h, _ := state.Holder(n.Name); h.Failure != "" {
			out.failed = append(out.failed, kindOf(n, rules))
		} else if state.IsOut(*n) {
			out.inTurn = append(out.inTurn, kindOf(n, rules))
		}
		if !state.Queues(*n) {
			continue
		}
		if pool := rules.PoolOf(n.Labels); out.pools[pool].limits.Pool == 0 {
			c := gate.Case{Lock: state, Policy: rules.In(pool)}
			out.pools[pool] = poolSlots{c.Limits(nodes), c.Policy.After(), pool != "" && state.Reported(pool).Holds()}
		}
	}
	return out
}

func (s slots) admit(d gate.Domain) bool {
	conflicts := func(other kind) bool { return !d.CanBeOutTogether(other.domain) }
	return !slices.ContainsFunc(s.inTurn, conflicts) && !slices.ContainsFunc(s.failed, conflicts)
}

func (s slots) count(pool string) (out int) {
	for _, k := range s.inTurn {
		if k.pool == pool {
			out++
		}
	}
	return out
}

func (s slots) hasRoom(pool string, limit int) bool {
	fleet := s.pools[pool].limits.Fleet
	return s.count(pool) < limit && (fleet == 0 || len(s.inTurn) < fleet)
}

// mayBegin tells whether the pool has a free slot, and the pools that go before it are done.
func (s slots) mayBegin(pool string, waiting lanes) bool {
	rolls := func(earlier string) bool {
		return s.count(earlier) > 0 || slices.ContainsFunc(waiting, func(lane []contender) bool { return lane[0].pool == earlier })
	}
	return s.hasRoom(pool, s.pools[pool].limits.Roll) && !slices.ContainsFunc(s.pools[pool].after, rolls)
}

// makeRoom lets turns end until one of the waiting can go, and returns its lane. Blocked pools go when no other can.
func (s *slots) makeRoom(waiting lanes) int {
	mayGo := func(lane []contender) bool { return s.mayBegin(lane[0].pool, waiting) && s.admit(lane[0].domain) }
	for inTurn, withBlocked := s.inTurn, false; ; {
		i := slices.IndexFunc(waiting, func(lane []contender) bool { return (withBlocked || !s.pools[lane[0].pool].blocked) && mayGo(lane) })
		switch {
		case i >= 0:
			return i
		case len(s.inTurn) > 0:
			s.inTurn = s.inTurn[1:]
		case !withBlocked:
			s.inTurn, withBlocked = inTurn, true
		default:
			return 0
		}
	}
}
