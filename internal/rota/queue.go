package rota

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
)

// Queue gives the nodes that could go, in the order in which they will if turns end in the order in which they began.
// That is the longest waiting first, but a free slot goes to one that may be out together with those that are.
func Queue(state lock.State, nodes []node.Summary, rules policy.Policy) iter.Seq[node.Summary] {
	return func(yield func(node.Summary) bool) {
		waiting := contenders(state, nodes, rules)
		lanes, out := lanesOf(waiting), slotsOf(state, nodes, rules)
		for len(lanes) > 0 {
			i := 0
			if head := state.Head; lanes[0][0].node.QueueName() != head.Node || head.Yields() || state.Reported(lanes[0][0].pool).Holds() {
				i = out.makeRoom(lanes)
			}
			next := lanes[i][0]
			if !yield(*next.node) {
				return
			}
			out.inTurn, lanes = append(out.inTurn, next.kind), lanes.advance(i)
		}
	}
}

// Order is Queue for any nodes: those that are out come before it, and those that cannot go now after it.
func Order(chosen []node.Summary, state lock.State, nodes []node.Summary, rules policy.Policy) []node.Summary {
	positions := map[string]int{}
	for n := range Queue(state, nodes, rules) {
		positions[n.Name] = len(positions) + 1
	}
	rank := func(n node.Summary) int {
		switch last := len(positions); {
		case !n.Ready:
			return last + 3
		case state.IsOut(n):
			return 0
		case n.Barred == "":
			return cmp.Or(positions[n.Name], last+1)
		default:
			return cmp.Or(positions[n.Name], last+2)
		}
	}
	return slices.SortedStableFunc(slices.Values(chosen), func(a, b node.Summary) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), seniority(a).Compare(seniority(b)))
	})
}

// rivals are the nodes as this one would queue them if it stood aside.
func (f Facts) rivals() []node.Summary {
	others := Awake(f.Nodes, f.Policy, f.Now)
	for i, n := range others {
		if n.QueueName() == f.queueName() {
			others[i].Aside, others[i].RetirementQueued = true, false
		}
	}
	return others
}

// rival is the first other node in the queue, or zero.
func (f Facts) rival(state lock.State) node.Summary {
	for n := range Queue(state, f.rivals(), f.Policy) {
		return n
	}
	return node.Summary{}
}

// kind is all that the order of the queue needs to know of a node, beside its seniority.
type kind struct {
	pool   string
	domain gate.Domain
}

func kindOf(n *node.Summary, rules policy.Policy) kind {
	return kind{rules.PoolOf(n.Labels), gate.DomainOf(*n, rules)}
}

type contender struct {
	node *node.Summary
	kind
	since time.Time
	// rank counts from the longest waiting.
	rank int
}

// contenders go by seniority, after a head that no longer yields.
func contenders(state lock.State, nodes []node.Summary, rules policy.Policy) (waiting []contender) {
	for i := range nodes {
		if n := &nodes[i]; state.Queues(*n) && !slices.Contains(state.Absent, n.QueueName()) {
			c := contender{node: n, kind: kindOf(n, rules)}
			if state.Head.Yields() || n.QueueName() != state.Head.Node {
				c.since = seniority(*n)
			}
			waiting = append(waiting, c)
		}
	}
	slices.SortStableFunc(waiting, func(a, b contender) int { return a.since.Compare(b.since) })
	for i := range waiting {
		waiting[i].rank = i
	}
	return waiting
}

// seniority puts the nodes that seek a cure first, since they halt all others, and then the urgent ones.
func seniority(n node.Summary) time.Time {
	const century = 100 * 365 * 24 * time.Hour
	switch {
	case n.SeeksCure():
		return n.QueuedSince.Add(-2 * century)
	case n.Urgent:
		return n.QueuedSince.Add(-century)
	}
	return n.QueuedSince
}

// lanes has the contenders of each kind, so that thousands are passed over as one. The lane with the longest wait is first.
type lanes [][]contender

func lanesOf(waiting []contender) (all lanes) {
	indexes := map[kind]int{}
	for _, c := range waiting {
		i, found := indexes[c.kind]
		if !found {
			i, indexes[c.kind], all = len(all), len(all), append(all, nil)
		}
		all[i] = append(all[i], c)
	}
	return all
}

// advance removes the first contender of a lane.
func (l lanes) advance(i int) lanes {
	rest := l[i][1:]
	if l = slices.Delete(l, i, i+1); len(rest) == 0 {
		return l
	}
	at, _ := slices.BinarySearchFunc(l, rest[0].rank, func(lane []contender, rank int) int { return cmp.Compare(lane[0].rank, rank) })
	return slices.Insert(l, at, rest)
}
