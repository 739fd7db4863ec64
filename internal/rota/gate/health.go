package gate

import (
	"fmt"
	"slices"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/support/phrase"
)

// mostAgentChecks bounds the requests: a bad update that stops the agent shows on the latest nodes as on any.
const mostAgentChecks = 5

// rebootedNodesAreHealthy is promise 6 for faults that show after the boot.
func rebootedNodesAreHealthy(c Case) Verdict {
	if c.Self.SeeksCure() && c.Purpose != Retirement {
		// Another reboot may be the cure, and puts no healthy node at risk.
		return open()
	}
	nodes, err := c.Nodes()
	faults := c.faultsOf(nodes)
	if len(faults) == 0 {
		if err != nil {
			return unreadable("the nodes", err)
		}
		return rebootedNodesHaveAgents(c, nodes)
	}
	verdict := haltedBy(faults)
	if slices.ContainsFunc(nodes, func(n node.Summary) bool { return n.SeeksCure() && c.Lock.Queues(n) }) {
		return verdict.stopping(ThisNode)
	}
	return verdict
}

type fault struct{ node, reason string }

// faultsOf takes both the lock's word and the Nodes', since either may be the first to have it.
func (c Case) faultsOf(nodes []node.Summary) (faults []fault) {
	add := func(name, reason string) {
		if reason != "" && !c.RetiresToo(name) && !slices.ContainsFunc(faults, func(f fault) bool { return f.node == name }) {
			faults = append(faults, fault{name, reason})
		}
	}
	for _, entry := range c.Lock.Probation {
		if !entry.GoneAt.IsZero() {
			add(entry.Node, "its Node was deleted")
		}
		add(entry.Node, entry.Fault)
	}
	for _, n := range nodes {
		if c.Lock.Owns(n) && !n.Dismissed {
			add(n.Name, n.Health.Fault)
		}
	}
	return faults
}

func haltedBy(faults []fault) Verdict {
	names := make([]string, len(faults))
	for i, f := range faults {
		names[i] = fmt.Sprintf("%s (%s)", f.node, f.reason)
	}
	return closed(faults[0].node, "the roll is halted, since node "+phrase.List(names)+" is unhealthy after its reboot")
}

// rebootedNodesHaveAgents covers the one fault that a node's own agent cannot report.
func rebootedNodesHaveAgents(c Case, nodes []node.Summary) Verdict {
	var latest []node.Summary
	for _, n := range nodes {
		if n.Health.OnProbation() && n.Ready && n.Name != c.Self.Name && c.Lock.Owns(n) && c.Lock.Stays(n) {
			latest = append(latest, n)
		}
	}
	slices.SortFunc(latest, func(a, b node.Summary) int { return b.Health.Booted.Compare(a.Health.Booted) })
	for _, n := range latest[:min(len(latest), mostAgentChecks)] {
		agent, err := c.AgentOn(n.Site)
		if err != nil {
			return unreadable("the agents' pods", err)
		}
		if agent.Belongs && !agent.Runs {
			return haltedBy([]fault{{n.Name, "its agent is not running"}})
		}
	}
	return open()
}

func fewNodesAreLost(c Case) Verdict {
	lost := c.Lock.Lost
	if i := slices.IndexFunc(lost, func(l lock.Lost) bool { return l.Canary }); i >= 0 {
		return closed(lost[i].Node, "the roll is halted by the lost canary "+lost[i].Node+", deleted after its reboot")
	}
	if len(lost) <= c.Policy.MaxLostNodes {
		return open()
	}
	names := make([]string, len(lost))
	for i, l := range lost {
		names[i] = l.Node
	}
	const format = "the roll is halted by lost node %s, deleted after its reboot, and --max-lost-nodes allows %d"
	return closed(names[0], fmt.Sprintf(format, phrase.List(names), c.Policy.MaxLostNodes))
}
