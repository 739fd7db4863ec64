package rota

import (
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

// Pool is how far one pool is in its roll.
type Pool struct {
	// Rules.Pool is its name, which is empty without a policy.
	Rules policy.Policy
	// Nodes counts all that it selects; Waiting, those that want a turn, whatever stops them.
	Nodes, Waiting, Out int
	Limits              gate.Limits
	// Roll is zero, but for its pool, between rolls. A canary's soak ends Rules.CanarySoak after its Since.
	Roll lock.Roll
	// Block is what stops all of its nodes, or would if one waited.
	Block turn.Block
}

// Pools gives each pool of the policy, or the whole fleet as one. The sources must list the same nodes.
func Pools(state lock.State, nodes []node.Summary, rules policy.Policy, sources gate.Sources, now time.Time) []Pool {
	pools, indexes := []Pool{}, map[string]int{}
	for i, pool := range rules.Pools() {
		pools, indexes[pool.Name] = append(pools, Pool{Rules: rules.In(pool.Name)}), i
	}
	if len(pools) == 0 {
		pools = []Pool{{Rules: rules}}
	}
	for _, n := range nodes {
		if !state.Owns(n) {
			continue
		}
		pool := &pools[indexes[rules.PoolOf(n.Labels)]]
		if pool.Nodes++; state.IsOut(n) {
			pool.Out++
		} else if n.Waits() {
			pool.Waiting++
		}
	}
	for i := range pools {
		pool := &pools[i]
		c := gate.Case{Purpose: gate.Reboot, Lock: state, Policy: pool.Rules, Now: now, Sources: sources}
		pool.Limits, pool.Roll = c.Limits(nodes), c.Roll(nodes)
		if pool.Block = gate.CheckEach(c, gate.BeforeQueue|gate.BeforeTurn, gate.Everyone).Block(); !pool.Block.Holds() && pool.Waiting > 0 {
			// A quorum is checked node by node, but may stop them all.
			if reported := state.Reported(pool.Rules.Pool); reported.Gate == turn.GateQuorum {
				pool.Block = reported
			}
		}
	}
	return pools
}
