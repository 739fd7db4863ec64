package gate

import (
	"slices"
	"time"

	"github.com/noderota/noderota/internal/state/balancer"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

// balancersKeepATarget waits only for nodes that are on their way back, since waiting brings no other.
func balancersKeepATarget(c Case, nodes *Census) Verdict {
	// A node that is itself still outside takes no traffic away by going.
	if !c.Policy.Gates.LeavesBalancers || !c.Self.CanLeaveBalancers() || c.Now.Before(c.Self.OutsideBalancersUntil) {
		return open()
	}
	// A cluster that has rebooted nothing lately is spared the Services.
	if len(nodes.InTurn)+len(c.Lock.Holders)+len(nodes.OutsideBalancers) == 0 {
		return open()
	}
	services, err := c.Balancers()
	if err != nil {
		return unreadable("the LoadBalancer Services", err)
	}
	isInside := func(m *Member) bool { return c.serves(m) && !c.Now.Before(m.OutsideBalancersUntil) }
	for _, s := range services {
		switch {
		case !slices.ContainsFunc(nodes.All, isInside):
			return c.untilOthersReturn(nodes, s, "this is the last node in the load balancer of "+s.String())
		case slices.Contains(s.Nodes, c.Self.Name) && !slices.ContainsFunc(s.Nodes, func(name string) bool { return isInside(nodes.Find(name)) }):
			return c.untilOthersReturn(nodes, s, "this is the last node with a pod of "+s.String()+" in its load balancer")
		}
	}
	return open()
}

// balancersCanBeRead comes before the cordon, which needs the Services to know how the node leaves them.
func balancersCanBeRead(c Case) Verdict {
	if !c.Policy.Gates.LeavesBalancers || !c.Self.CanLeaveBalancers() {
		return open()
	}
	if _, err := c.Balancers(); err != nil {
		return unreadable("the LoadBalancer Services", err)
	}
	return open()
}

// serves reports another node that the balancers have, or will take back by time alone.
func (c Case) serves(m *Member) bool {
	return m != nil && m.Name != c.Self.Name && m.Ready && !m.ExcludedFromBalancers && m.Phase != turn.Failed && c.Lock.Stays(*m.Summary)
}

func (c Case) untilOthersReturn(nodes *Census, s balancer.Service, cause string) Verdict {
	var returning []string
	var backAt time.Time
	for _, m := range nodes.All {
		switch {
		case m.Name == c.Self.Name || m.Leaving || c.Lock.HasFailed(*m.Summary, c.Now):
		case !c.Lock.Stays(*m.Summary):
			returning = append(returning, m.Name)
		case c.serves(m) && c.Now.Before(m.OutsideBalancersUntil):
			returning, backAt = append(returning, m.Name), moment.Sooner(backAt, m.OutsideBalancersUntil)
		}
	}
	if len(returning) == 0 {
		return open()
	}
	return closed(s.String(), cause+" until node "+phrase.List(returning)+" is back in it (--load-balancer-return)").until(backAt)
}
