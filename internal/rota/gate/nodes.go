package gate

import (
	"fmt"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

// Health counts the nodes that are NotReady or cordoned outside any turn.
func Health(c Case, nodes []node.Summary) Verdict {
	var unready, cordoned []string
	for _, n := range nodes {
		if n.Name == c.Self.Name || n.Retiring || n.Phase.IsOut() || c.Lock.Holds(n.Name) {
			continue
		}
		if !n.Ready {
			unready = append(unready, n.Name)
		}
		if n.Cordoned {
			cordoned = append(cordoned, n.Name)
		}
	}
	gates := c.Settings.Gates
	if allowed := gates.MaxUnready.Of(len(nodes)); len(unready) > allowed {
		const format = "node %s is NotReady, and --max-unready-nodes=%s allows %d"
		return closed(Everyone, turn.GateNodeHealth, unready[0], fmt.Sprintf(format, phrase.List(unready), gates.MaxUnready, allowed))
	}
	if gates.MaxCordoned == nil {
		return open()
	}
	allowed := gates.MaxCordoned.Of(len(nodes))
	if len(cordoned) <= allowed {
		return open()
	}
	// With one too many, a cordoned node itself may still go.
	scope := Everyone
	if !c.Self.Cordoned && len(cordoned) == allowed+1 && anyContends(nodes, func(n node.Summary) bool { return n.Cordoned }) {
		scope = ThisNode
	}
	const format = "node %s was cordoned by others, and --max-cordoned-nodes=%s allows %d"
	return closed(scope, turn.GateNodeHealth, cordoned[0], fmt.Sprintf(format, phrase.List(cordoned), gates.MaxCordoned, allowed))
}

func anyContends(nodes []node.Summary, matches func(node.Summary) bool) bool {
	for _, n := range nodes {
		if n.Contends() && matches(n) {
			return true
		}
	}
	return false
}

// Company tells whether the node may be out at the same time as the others that are.
func Company(c Case, nodes []node.Summary) Verdict {
	if verdict := fit(c.Self, c.othersOut(nodes), c.Settings.Gates.TopologyKey); !verdict.Open {
		return verdict
	}
	spare := false
	for _, n := range nodes {
		if n.Name == c.Self.Name {
			continue
		}
		if c.Self.ControlPlane && n.ControlPlane && !n.Ready {
			return closed(ThisNode, turn.GateControlPlane, n.Name, "control-plane node "+n.Name+" is NotReady")
		}
		spare = spare || c.takesPods(n)
	}
	if out := c.othersOut(nodes); c.Settings.Drain.Surge && !spare && len(out) > 0 {
		reason := "no node would be left to surge onto while " + out[0].Name + " is out"
		return closed(Misfits, turn.GateLock, out[0].Name, reason)
	}
	return open()
}

// Choose picks the longest waiting node that may be out together with the holders, else the longest waiting.
// It never picks the node of the case, and gives an empty name if no other waits.
func Choose(c Case, nodes []node.Summary) (chosen node.Summary, fits bool) {
	out := c.othersOut(nodes)
	if c.Lock.Holds(c.Self.Name) {
		out = append(out, c.Self)
	}
	for _, n := range c.Lock.Contenders(nodes) {
		if n.Name == c.Self.Name {
			continue
		}
		if fit(n, out, c.Settings.Gates.TopologyKey).Open {
			return n, true
		}
		if chosen.Name == "" {
			chosen = n
		}
	}
	return chosen, false
}

func fit(self node.Summary, out []node.Summary, topologyKey string) Verdict {
	zone, hasZone := self.Labels[topologyKey]
	for _, other := range out {
		if self.ControlPlane && other.ControlPlane {
			return closed(Misfits, turn.GateControlPlane, other.Name, "control-plane nodes go one at a time, and "+other.Name+" is out")
		}
		// A node without the label could be anywhere, so it goes alone.
		if otherZone, otherHasZone := other.Labels[topologyKey]; topologyKey != "" && (!hasZone || !otherHasZone || zone != otherZone) {
			const format = "node %s is out with %s=%q, and this node has %q"
			return closed(Misfits, turn.GateTopology, other.Name, fmt.Sprintf(format, other.Name, topologyKey, otherZone, zone))
		}
	}
	return open()
}

func (c Case) othersOut(nodes []node.Summary) []node.Summary {
	var out []node.Summary
	for _, n := range nodes {
		if n.Name != c.Self.Name && (n.IsOut() || c.Lock.Holds(n.Name)) {
			out = append(out, n)
		}
	}
	return out
}

// takesPods tells whether a pod that leaves this node could start on n now.
func (c Case) takesPods(n node.Summary) bool {
	return n.Name != c.Self.Name && n.Ready && !n.Cordoned && !n.Leaving && !c.Lock.Holds(n.Name)
}
