package forecast

import (
	"slices"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
)

// sketch is a short list of nodes on which the gates answer as they would on all. Each gate reads every node
// that it is given, so with all of them a roll would cost the square of its size.
type sketch struct {
	nodes []node.Summary
	drawn map[*member]bool
}

// draw lists the nodes that are out or about to go, those that stand out, the canaries, the first of each line,
// and one that can take pods.
func (r *run) draw(batch []*member) []node.Summary {
	s := &r.sketch
	s.nodes = s.nodes[:0]
	clear(s.drawn)
	for _, m := range slices.Concat(r.out, batch, r.notable) {
		s.add(m)
	}
	for _, roll := range r.lock.Rolls {
		for _, canary := range roll.Canaries {
			s.add(r.members[canary.Node])
		}
	}
	for _, l := range r.lines {
		if len(l.waiting) > 0 {
			s.add(l.waiting[0])
		}
	}
	s.add(r.spare)
	return s.nodes
}

func (s *sketch) add(m *member) {
	if m != nil && !s.drawn[m] {
		s.drawn[m], s.nodes = true, append(s.nodes, m.Summary)
	}
}

// standsOut reports a node that gates count although it takes no turn.
func standsOut(n node.Summary, state lock.State) bool {
	return !n.Ready || n.Cordoned || n.Health.Fault != "" || state.IsOut(n)
}

// inNumbers turns the percentages of the rules into numbers, which hold for a sketch too.
func inNumbers(rules policy.Policy, state lock.State, nodes []node.Summary) policy.Policy {
	limits := func(rules policy.Policy) gate.Limits { return gate.Case{Lock: state, Policy: rules}.Limits(nodes) }
	fixed := func(rules policy.Policy) policy.Policy {
		rules.Concurrency, rules.ConcurrencyPercent = limits(rules).Pool, 0
		rules.Gates.MaxUnready = policy.Exactly(rules.Gates.MaxUnready.Of(len(nodes)))
		if most := rules.Gates.MaxCordoned; most != nil {
			rules.Gates.MaxCordoned = new(policy.Exactly(most.Of(len(nodes))))
		}
		return rules
	}
	top := fixed(rules)
	if rules.Fleet == nil {
		return top
	}
	fleet := *rules.Fleet
	fleet.Pools = slices.Clone(fleet.Pools)
	for i, pool := range fleet.Pools {
		fleet.Pools[i].Rules = fixed(rules.In(pool.Name))
	}
	if fleet.MaxNodesOut != nil {
		fleet.MaxNodesOut = new(policy.Exactly(limits(rules).Fleet))
	}
	top.Fleet = &fleet
	return top
}
