package gate

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderota/noderota/internal/demand"
	"github.com/noderota/noderota/internal/drain/fit"
	"github.com/noderota/noderota/internal/state/workload"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

// RoomOf puts the nodes first that booted last. They are the emptiest, so the fewest pods have to be read.
func RoomOf(nodes *Census, pods fit.Source) *fit.Cluster {
	members := slices.Clone(nodes.All)
	slices.SortStableFunc(members, func(a, b *Member) int { return b.Health.Booted.Compare(a.Health.Booted) })
	places := make([]*fit.Node, len(members))
	var moving []workload.Moved
	for i, m := range members {
		moving = append(moving, m.Moving...)
		places[i] = &fit.Node{Site: m.Site, Allocatable: m.Allocatable}
	}
	return fit.NewCluster(places, fit.WithReplacements(pods, moving))
}

// podsHaveRoom waits only where that helps: for nodes whose return would give the pods a place, or whose own pods need this one.
func podsHaveRoom(c Case, nodes *Census) Verdict {
	away, wait := c.nodesAway(nodes), c.patienceSince(c.Self.HeldSince.Room)
	if len(away) == 0 || wait.over {
		return open()
	}
	reason := "has room only once node " + phrase.List(away) + " is back in service"
	// A cordon may last, and a replica that only keeps apart from its running siblings takes nothing down.
	onlyCordons := !slices.ContainsFunc(away, func(name string) bool { return c.Lock.IsOut(*nodes.Find(name).Summary) })
	pod, err := helpedByWaiting(func(back []string) ([]fit.Misfit, error) {
		misfits, err := c.misfits(nodes, back)
		return slices.DeleteFunc(misfits, func(m fit.Misfit) bool { return onlyCordons && m.HasSibling }), err
	}, away)
	if emptying := c.nodesEmptying(nodes); err == nil && pod.Needs == nil && len(emptying) > 0 && !c.Self.Cordoned {
		pod, err = helpedByWaiting(func(back []string) ([]fit.Misfit, error) { return c.misfitsOf(emptying, nodes, back) }, []string{c.Self.Name})
		reason = "is leaving node " + pod.Node + ", and needs the room on this one"
	}
	switch {
	case err != nil:
		return unreadable("the pods, to see where there is room", err)
	case pod.Needs == nil:
		return open()
	}
	return c.lacksRoom(pod.String(), reason)
}

func (c Case) lacksRoom(pod, reason string) Verdict {
	if reason = fmt.Sprintf("pod %s %s", pod, reason); c.Self.HeldSince.Room.IsZero() {
		// A reason that changed with the time would have the coordinator write the lock again and again.
		return closed(pod, reason).because(turn.CauseUntimed)
	}
	return c.patienceSince(c.Self.HeldSince.Room).closed(pod, reason)
}

// helpedByWaiting is a pod that has a place only with those nodes in service. It is zero if there is none.
func helpedByWaiting(misfitsWith func(back []string) ([]fit.Misfit, error), back []string) (fit.Pod, error) {
	without, err := misfitsWith(nil)
	if err != nil || len(without) == 0 {
		return fit.Pod{}, err
	}
	with, err := misfitsWith(back)
	tooFull := slices.ContainsFunc(with, func(m fit.Misfit) bool { return m.Problem == fit.Short })
	for _, m := range without {
		helped := !slices.ContainsFunc(with, func(still fit.Misfit) bool { return still.String() == m.String() })
		// Where room is short in any case, only a pod that has no node at all is worth the wait.
		if helped && (!tooFull || m.Problem == fit.Pinned) {
			return m.Pod, err
		}
	}
	return fit.Pod{}, err
}

// roomWaitIsOver has the node's own agent give the warning, since the coordinator gives none.
func roomWaitIsOver(c Case) Verdict {
	if c.patienceSince(c.Self.HeldSince.Room).over {
		return passedOver("", "its pods may find no room")
	}
	return open()
}

// nodesAway names the other nodes that take no pods now, and are expected to again.
func (c Case) nodesAway(nodes *Census) (names []string) {
	for _, m := range slices.Concat(c.othersOut(nodes), nodes.Closed) {
		if m.Name != c.Self.Name && !c.isOpen(m) && !m.Leaving && !c.Lock.HasFailed(*m.Summary, c.Now) && (m.Ready || c.Lock.IsOut(*m.Summary)) {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// isOpen is takesPods, but also true of a node that is back and has yet to free its slot.
func (c Case) isOpen(m *Member) bool {
	return c.takesPods(m) || (m.Name != c.Self.Name && m.Phase == turn.Recovering && m.Ready && !m.Cordoned && !m.Leaving)
}

// LastingMisfits are the node's pods that would find no other, even once the nodes that are away have returned.
func LastingMisfits(c Case) ([]fit.Misfit, error) {
	nodes, err := c.AllNodes()
	if err != nil {
		return nil, err
	}
	return c.particular().misfits(nodes, c.nodesAway(nodes))
}

// CanBeSpared tells whether the other nodes are known to have room for pods like this one's.
// A pod that is tied to the node does not need them while it runs, unless it is one of the jobs that come and go.
func CanBeSpared(c Case) bool {
	nodes, err := c.AllNodes()
	if err != nil || !slices.ContainsFunc(nodes.All, c.takesPods) {
		return false
	}
	misfits, err := c.particular().misfits(nodes, nil)
	return err == nil && !slices.ContainsFunc(misfits, func(m fit.Misfit) bool { return m.Problem == fit.Short || m.Finishes })
}

// misfits counts on the nodes that are back, in the order of their names. The pods that have to move already go first.
func (c Case) misfits(nodes *Census, back []string) ([]fit.Misfit, error) {
	room, err := c.Room()
	if err != nil {
		return nil, err
	}
	own, err := room.Moving(c.Self.Name)
	if drained, invalid := labels.Parse(c.Policy.Drain.PodSelector); invalid == nil && c.Work != demand.Retirement {
		own = slices.DeleteFunc(own, func(pod fit.Pod) bool { return !drained.Matches(pod.Labels) })
	}
	if err != nil || len(own) == 0 {
		return nil, err
	}
	ahead, err := room.Moving(append(c.nodesEmptying(nodes), "")...)
	if err != nil {
		return nil, err
	}
	return room.Place(ahead, own, c.openWith(nodes, back))
}

// misfitsOf is misfits for the pods of other nodes.
func (c Case) misfitsOf(others []string, nodes *Census, back []string) ([]fit.Misfit, error) {
	room, err := c.Room()
	if err != nil {
		return nil, err
	}
	pods, err := room.Moving(others...)
	if err != nil {
		return nil, err
	}
	return room.Place(nil, pods, c.openWith(nodes, back))
}

// nodesEmptying names the other nodes that are out, and whose pods have yet to move.
func (c Case) nodesEmptying(nodes *Census) (names []string) {
	for _, m := range c.othersOut(nodes) {
		if m.Phase == turn.Waiting || m.Phase == turn.Cordoning || m.Phase == turn.Draining || m.Retiring {
			names = append(names, m.Name)
		}
	}
	return names
}

func (c Case) openWith(nodes *Census, back []string) func(*fit.Node) bool {
	return func(n *fit.Node) bool {
		_, returns := slices.BinarySearch(back, n.Name)
		return returns || c.isOpen(nodes.Find(n.Name))
	}
}
