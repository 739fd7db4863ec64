package gate

import (
	"fmt"
	"slices"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/support/phrase"
)

// Limits are how many nodes may be out.
type Limits struct {
	// Size counts the pool's nodes, without those that are being removed.
	Size int
	// Pool is its concurrency. Roll is no more than that, and less while a canary's roll is widening.
	Pool, Roll int
	// Fleet is over all pools, and 0 for no limit.
	Fleet int
}

// Limits are those of the case's pool.
func (c Case) Limits(nodes []node.Summary) (l Limits) {
	total := 0
	for i := range nodes {
		if n := &nodes[i]; !n.Leaving && c.Lock.Owns(*n) {
			if total++; c.InPool(*n) {
				l.Size++
			}
		}
	}
	l.Pool = c.Policy.ConcurrencyOf(l.Size)
	if l.Roll = l.Pool; c.Policy.CanarySoak > 0 {
		l.Roll = min(l.Pool, widthOf(c.Roll(nodes)))
	}
	if fleet := c.Policy.Fleet; fleet != nil && fleet.MaxNodesOut != nil {
		l.Fleet = max(1, fleet.MaxNodesOut.Of(total))
	}
	return l
}

// occupant is a node that uses a slot.
type occupant struct {
	name            string
	inPool, reboots bool
}

// lockHasCapacity counts a node whose record says that it is out, even if the lock has lost it.
func lockHasCapacity(c Case) Verdict {
	if overdue := noHolderIsOverdue(c); !overdue.IsOpen() {
		return overdue
	}
	nodes, err := c.Nodes()
	if err != nil && (c.Policy.Fleet != nil || c.Policy.ConcurrencyPercent > 0) {
		return unreadable("the nodes", err)
	}
	var all, inPool, rebooting []string
	for _, o := range c.occupants() {
		if all = append(all, o.name); o.inPool {
			if inPool = append(inPool, o.name); o.reboots {
				rebooting = append(rebooting, o.name)
			}
		}
	}
	switch limits := c.Limits(nodes); {
	case len(inPool) >= limits.Pool && c.Policy.Pool == "":
		return closed(inPool[0], "the lock is held by "+phrase.List(inPool))
	case len(inPool) >= limits.Pool:
		return closed(inPool[0], "the lock is held by "+phrase.List(inPool)+", which is the limit of pool "+c.Policy.Pool)
	case err != nil:
		return unreadable("the nodes", err)
	case len(rebooting) >= limits.Roll && c.Purpose == Reboot:
		return closed(rebooting[0], fmt.Sprintf("the lock is held by %s, and --canary-soak allows %d so far", phrase.List(rebooting), limits.Roll))
	case limits.Fleet > 0 && len(all) >= limits.Fleet:
		return closed(all[0], fmt.Sprintf("the lock is held by %s, and max-nodes-out allows %d", phrase.List(all), limits.Fleet))
	}
	return open()
}

// noHolderIsOverdue lets no node slip out in the time that it takes to write a holder off.
func noHolderIsOverdue(c Case) Verdict {
	failed := len(c.failedNodes())
	for _, h := range c.Lock.Holders {
		if trouble := h.Trouble(c.Now); trouble != "" && h.Failure == "" && h.Kind == lock.Reboot && h.Node != c.Self.Name {
			if failed++; failed > c.Policy.MaxFailedNodes || h.Canary {
				return closed(h.Node, "node "+h.Node+" holds the lock and is overdue: "+trouble)
			}
		}
	}
	return open()
}

// occupants counts a node that has changed pools in mid-turn in both.
func (c Case) occupants() (busy []occupant) {
	out, _ := c.othersOut()
	for _, h := range c.Lock.Holders {
		if h.Node != c.Self.Name && h.Failure == "" {
			i := slices.IndexFunc(out, func(n node.Summary) bool { return n.Name == h.Node })
			inPool := len(c.Policy.Pools()) == 0 || (!c.Policy.SpansPools() && (h.Pool == c.Policy.Pool || (i >= 0 && c.InPool(out[i]))))
			busy = append(busy, occupant{h.Node, inPool, h.Kind == lock.Reboot && !h.Hold})
		}
	}
	for _, n := range out {
		if !c.Lock.Holds(n.Name) {
			busy = append(busy, occupant{n.Name, c.InPool(n), !n.Hold})
		}
	}
	return busy
}
