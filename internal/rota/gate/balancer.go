package gate

import (
	"slices"
	"time"

	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

// balancersKeepATarget waits only for nodes that are on their way back, since waiting brings no other.
func balancersKeepATarget(c Case) Verdict {
	if !c.Policy.Gates.LeavesBalancers || c.Self.ExcludedFromBalancers {
		return open()
	}
	nodes, err := c.Nodes()
	if err != nil {
		return unreadable("the nodes", err)
	}
	var returning []string
	var backAt time.Time
	inside := make([]string, 0, len(nodes))
	for i := range nodes {
		n := &nodes[i]
		switch holds := c.Lock.Holds(n.Name); {
		case n.Name == c.Self.Name || n.Leaving || n.Phase == turn.Failed || (holds && c.Lock.HasFailed(*n, c.Now)):
		case n.Phase.IsOut() && !n.Unlocked, holds:
			returning = append(returning, n.Name)
		case !n.Ready || n.ExcludedFromBalancers:
		case c.Now.Before(n.OutsideBalancersUntil):
			returning, backAt = append(returning, n.Name), moment.Sooner(backAt, n.OutsideBalancersUntil)
		default:
			inside = append(inside, n.Name)
		}
	}
	if len(returning) == 0 {
		return open()
	}
	services, err := c.Balancers()
	if err != nil {
		return unreadable("the LoadBalancer Services", err)
	}
	until := " until node " + phrase.List(returning) + " is back in it (--load-balancer-return)"
	// A node that is itself still outside takes no traffic away by going.
	isInside := !c.Now.Before(c.Self.OutsideBalancersUntil)
	for _, s := range services {
		servedElsewhere := slices.ContainsFunc(s.Nodes, func(name string) bool { return slices.Contains(inside, name) })
		switch {
		case isInside && len(inside) == 0:
			return closed(s.String(), "this is the last node in the load balancer of "+s.String()+until).until(backAt)
		case isInside && slices.Contains(s.Nodes, c.Self.Name) && !servedElsewhere:
			return closed(s.String(), "this is the last node with a pod of "+s.String()+" in its load balancer"+until).until(backAt)
		}
	}
	return open()
}
