package gate

import (
	"fmt"
	"iter"
	"slices"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

// otherNodesAreHealthy counts the nodes that are NotReady or cordoned outside any turn.
func otherNodesAreHealthy(c Case) Verdict {
	nodes, err := c.Nodes()
	if err != nil {
		return unreadable("the nodes", err)
	}
	var unready, cordoned []string
	for _, n := range nodes {
		if n.Name == c.Self.Name || n.Retiring || n.Phase.IsOut() || c.Lock.Holds(n.Name) {
			continue
		}
		if !n.Ready {
			unready = append(unready, n.Name)
		}
		if n.CordonedByOthers() {
			cordoned = append(cordoned, n.Name)
		}
	}
	gates := c.Policy.Gates
	if allowed := gates.MaxUnready.Of(len(nodes)); len(unready) > allowed {
		const format = "node %s is NotReady, and --max-unready-nodes=%s allows %d"
		return closed(unready[0], fmt.Sprintf(format, phrase.List(unready), gates.MaxUnready, allowed))
	}
	if gates.MaxCordoned == nil {
		return open()
	}
	allowed := gates.MaxCordoned.Of(len(nodes))
	if len(cordoned) <= allowed {
		return open()
	}
	const format = "node %s was cordoned by others, and --max-cordoned-nodes=%s allows %d"
	verdict := closed(cordoned[0], fmt.Sprintf(format, phrase.List(cordoned), gates.MaxCordoned, allowed)).because(turn.CauseCordonedNodes)
	// With one too many, a cordoned node itself may still go.
	if !c.Self.CordonedByOthers() && len(cordoned) == allowed+1 && slices.ContainsFunc(nodes, func(n node.Summary) bool { return c.Lock.Queues(n) && n.CordonedByOthers() }) {
		return verdict.stopping(ThisNode)
	}
	return verdict
}

func otherControlPlaneNodesAreHealthy(c Case) Verdict {
	if !c.Self.ControlPlane {
		return open()
	}
	others, err := c.others()
	if err != nil {
		return unreadable("the nodes", err)
	}
	verdict := open()
	for n := range others {
		switch {
		case !n.ControlPlane:
		case c.Lock.IsOut(n):
			return closed(n.Name, "control-plane nodes go one at a time, and "+n.Name+" is out")
		case !n.Ready && verdict.IsOpen():
			verdict = closed(n.Name, "control-plane node "+n.Name+" is NotReady").stopping(ThisNode)
		}
	}
	return verdict
}

func sharesZoneWithNodesOut(c Case) Verdict {
	key := c.Policy.Gates.TopologyKey
	if key == "" {
		return open()
	}
	out, err := c.othersOut()
	if err != nil {
		return unreadable("the nodes", err)
	}
	self := DomainOf(c.Self, c.Policy)
	for _, n := range out {
		if other := DomainOf(n, c.Policy); !self.sharesZone(other) {
			return closed(n.Name, fmt.Sprintf("node %s is out with %s=%q, and this node has %q", n.Name, key, other.zone, self.zone))
		}
	}
	return open()
}

func aNodeIsLeftToSurgeOnto(c Case) Verdict {
	if !c.Policy.Drain.Surge {
		return open()
	}
	nodes, err := c.Nodes()
	if err != nil {
		return unreadable("the nodes", err)
	}
	if slices.ContainsFunc(nodes, c.takesPods) {
		return open()
	}
	if out, _ := c.othersOut(); len(out) > 0 {
		return closed(out[0].Name, "no node would be left to surge onto while "+out[0].Name+" is out")
	}
	return open()
}

// others leaves out the failed nodes that a retirement is removing: they will never come back to make room.
func (c Case) others() (iter.Seq[node.Summary], error) {
	nodes, err := c.Nodes()
	return func(yield func(node.Summary) bool) {
		for i := range nodes {
			if c.isOther(&nodes[i]) && !yield(nodes[i]) {
				return
			}
		}
	}, err
}

func (c Case) othersOut() (out []node.Summary, err error) {
	nodes, err := c.Nodes()
	// `plan` asks this for every node, so no summary is copied unless it may be out.
	for i := range nodes {
		if n := &nodes[i]; (n.Phase.IsOut() || c.Lock.Holds(n.Name)) && c.Lock.IsOut(*n) && c.isOther(n) {
			out = append(out, *n)
		}
	}
	return out, err
}

// takesPods tells whether a pod that leaves this node could start on n now.
func (c Case) takesPods(n node.Summary) bool {
	return n.Name != c.Self.Name && n.Ready && !n.Cordoned && c.Lock.Stays(n)
}

// NodeStays tells whether a pod on that node can be counted on. It cannot while the nodes are unknown.
func NodeStays(c Case, name string) bool {
	nodes, _ := c.Nodes()
	return slices.ContainsFunc(nodes, func(n node.Summary) bool { return n.Name == name && c.Lock.Stays(n) })
}

func (c Case) isOther(n *node.Summary) bool {
	removed := c.Purpose == Retirement && n.Retiring && c.Lock.HasFailed(*n, c.Now)
	return n.Name != c.Self.Name && !removed
}
