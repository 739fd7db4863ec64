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
		waiting, out := contenders(state, nodes, rules), domainsOut(state, nodes, rules)
		for len(waiting) > 0 {
			i := 0
			if head := state.Head; waiting[0].node.QueueName() != head.Node || head.Yields() {
				i = out.makeRoom(waiting, rules.Concurrency)
			}
			next := waiting[i]
			if !yield(*next.node) {
				return
			}
			out.inTurn = append(out.inTurn, next.domain)
			copy(waiting[1:], waiting[:i])
			waiting = waiting[1:]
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
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.QueuedSince.Compare(b.QueuedSince))
	})
}

// rival is the first other node in the queue, or zero. It fits if it may be out together with the nodes that are.
func (f Facts) rival(state lock.State) (first node.Summary, fits bool) {
	others := slices.Clone(f.Nodes)
	for i, n := range others {
		if n.QueueName() == f.queueName() {
			others[i].Aside, others[i].RetirementQueued = true, false
		}
	}
	for n := range Queue(state, others, f.Policy) {
		return n, domainsOut(state, others, f.Policy).admit(gate.DomainOf(n, f.Policy))
	}
	return node.Summary{}, false
}

type contender struct {
	node   *node.Summary
	domain gate.Domain
}

// contenders go by seniority, after a head that no longer yields and the nodes that seek a cure.
func contenders(state lock.State, nodes []node.Summary, rules policy.Policy) (waiting []contender) {
	for i, n := range nodes {
		if state.Queues(n) && !slices.Contains(state.Absent, n.QueueName()) {
			waiting = append(waiting, contender{&nodes[i], gate.DomainOf(n, rules)})
		}
	}
	since := func(c contender) time.Time {
		if !state.Head.Yields() && c.node.QueueName() == state.Head.Node {
			return time.Time{}
		}
		return seniority(*c.node)
	}
	slices.SortStableFunc(waiting, func(a, b contender) int { return since(a).Compare(since(b)) })
	return waiting
}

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

// nodesOut keeps failed nodes apart, since those have no slot and do not come back.
type nodesOut struct{ inTurn, failed []gate.Domain }

func domainsOut(state lock.State, nodes []node.Summary, rules policy.Policy) (out nodesOut) {
	for _, n := range nodes {
		if h, _ := state.Holder(n.Name); h.Failure != "" {
			out.failed = append(out.failed, gate.DomainOf(n, rules))
		} else if state.IsOut(n) {
			out.inTurn = append(out.inTurn, gate.DomainOf(n, rules))
		}
	}
	return out
}

func (o nodesOut) admit(d gate.Domain) bool {
	conflicts := func(other gate.Domain) bool { return !d.CanBeOutTogether(other) }
	return !slices.ContainsFunc(o.inTurn, conflicts) && !slices.ContainsFunc(o.failed, conflicts)
}

// makeRoom lets turns end until one of the waiting can go, and returns its index.
func (o *nodesOut) makeRoom(waiting []contender, concurrency int) int {
	for ; ; o.inTurn = o.inTurn[1:] {
		if len(o.inTurn) >= max(1, concurrency) {
			continue
		}
		if i := slices.IndexFunc(waiting, func(c contender) bool { return o.admit(c.domain) }); i >= 0 || len(o.inTurn) == 0 {
			return max(i, 0)
		}
	}
}
