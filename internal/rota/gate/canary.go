package gate

import (
	"slices"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/support/moment"
)

// canariesHavePassed waits for the word of the canary's own agent, which is the one that watches its pods.
func canariesHavePassed(c Case) Verdict {
	if c.Policy.CanarySoak == 0 || c.Self.SeeksCure() {
		return open()
	}
	nodes, _ := c.Nodes()
	for _, canary := range c.soaking(nodes) {
		switch end := canary.Since.Add(c.Policy.CanarySoak); {
		case canary.Node == c.Self.Name:
		case canary.Since.IsZero():
			return closed(canary.Node, "the canary "+canary.Node+" is cordoned or unhealthy, and soaks anew once it is in service")
		default:
			return closed(canary.Node, "the canary "+canary.Node+" soaks until "+moment.Stamp(end)).until(end)
		}
	}
	return open()
}

// soaking leaves out the canaries whose Nodes are gone or going. With no nodes, it goes by the lock alone.
func (c Case) soaking(nodes []node.Summary) []lock.Canary {
	if c.Policy.CanarySoak == 0 {
		return nil
	}
	return slices.DeleteFunc(c.Lock.RollOf(c.Policy.Pool).Canaries, func(canary lock.Canary) bool {
		return nodes != nil && !slices.ContainsFunc(nodes, func(n node.Summary) bool { return n.UID == canary.UID && n.Name == canary.Node && !n.Leaving })
	})
}

// Roll is the one that the case's pool is in, and zero but for its pool if the last has ended.
// Nothing is written when a roll ends: it has, if no node that is due now was due while it went on.
func (c Case) Roll(nodes []node.Summary) lock.Roll {
	roll := c.Lock.RollOf(c.Policy.Pool)
	roll.Canaries = c.soaking(nodes)
	goesOn := len(roll.Canaries) > 0 || slices.ContainsFunc(nodes, func(n node.Summary) bool {
		return !n.Hold && !n.Retiring && (c.Lock.IsOut(n) || (c.IsDue(n) && !n.DueSince.After(roll.Active))) && c.InPool(n)
	})
	if !goesOn {
		return lock.Roll{Pool: roll.Pool}
	}
	return roll
}

// widthOf is how many nodes a roll with a canary may have out: one, and twice as many after each good turn.
func widthOf(roll lock.Roll) int {
	const widest = 20
	if len(roll.Canaries) > 0 {
		return 1
	}
	return 1 << min(roll.Good, widest)
}
