package status

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/rota/policy/calendar"
	"github.com/noderota/noderota/internal/turn"
)

// Choice picks the nodes to report on. Its zero value picks all.
type Choice struct {
	// Names are sorted.
	Names    []string
	Selector labels.Selector
	// ListAll gives each node a row of text, however many there are.
	ListAll bool
}

func (c Choice) picks(s Sighting) bool {
	_, named := slices.BinarySearch(c.Names, s.Name)
	return (named || len(c.Names) == 0) && (c.Selector == nil || c.Selector.Matches(labels.Set(s.Labels)))
}

// builder holds the lock as it stands now, with what time has done to its holders.
type builder struct {
	now       time.Time
	lock      lock.State
	shared    Block
	positions map[string]int
}

// Build explains the facts as of now.
func Build(facts Facts, now time.Time, choice Choice) Report {
	r := Report{now: now, listAll: choice.ListAll, Queue: []string{}, Nodes: []Node{}}
	settings := r.readSettings(facts)
	state, lockErr := facts.lockState()
	state.Expire(now)
	r.describeLock(facts, state, settings)
	if lockErr != nil {
		r.Blocked = Block{turn.Block{Gate: turn.GateLock, Reason: lockErr.Error()}, unreadableLockAdvice}
	}
	b := builder{now: now, lock: state, shared: r.Blocked, positions: map[string]int{}}
	for i, name := range queueOf(facts.Nodes, state) {
		r.Queue, b.positions[name] = append(r.Queue, name), i+1
	}
	for _, sighting := range facts.Nodes {
		if choice.picks(sighting) {
			n := b.explain(sighting)
			r.Nodes = append(r.Nodes, n)
			r.Summary.count(n)
		}
	}
	for _, holder := range state.Holders {
		if !facts.Has(holder.Node) && choice.picks(Sighting{Summary: named(holder.Node)}) {
			r.Nodes = append(r.Nodes, deleted(holder))
		}
	}
	return r
}

// Has tells whether there is a Node of that name.
func (f Facts) Has(name string) bool {
	return slices.ContainsFunc(f.Nodes, func(s Sighting) bool { return s.Name == name })
}

func named(name string) (summary node.Summary) {
	summary.Name = name
	return summary
}

// NoAgents is the warning for a Lease without published settings.
func NoAgents(namespace, name string) string {
	return fmt.Sprintf("no agent has used Lease %s/%s; if agents run, check --lock-namespace and --lock-name", namespace, name)
}

func (r *Report) readSettings(facts Facts) policy.Policy {
	settings, found, err := lease.PolicyOf(facts.Lease)
	if err != nil {
		r.Warnings = append(r.Warnings, err.Error())
	} else if !found {
		r.Warnings = append(r.Warnings, NoAgents(facts.Where.Namespace, facts.Where.Name))
	}
	r.Window = windowOf(settings.Gates.Calendar, r.now)
	return settings
}

func windowOf(days calendar.Calendar, now time.Time) Window {
	until := days.NextChange(now).UTC()
	if reason, closed := days.Closed(now); closed {
		return Window{Until: until, Text: reason}
	}
	if until.IsZero() {
		return Window{}
	}
	window := Window{Open: true, Until: until, Text: "open until " + days.Format(until)}
	if next := days.NextChange(until); !next.IsZero() {
		window.Text += "; the next opens " + days.Format(next)
	}
	return window
}

func (r *Report) describeLock(facts Facts, state lock.State, settings policy.Policy) {
	r.Lock = Lock{Namespace: facts.Where.Namespace, Name: facts.Where.Name, Concurrency: settings.Concurrency, Holders: []Holder{}}
	for _, h := range state.Holders {
		r.Lock.Holders = append(r.Lock.Holders, Holder{Node: h.Node, Since: h.Since, Failure: h.Failure})
	}
	halt, pause := gate.Halt(state, settings.MaxFailedNodes), gate.Pause(state.Pause, r.now)
	if r.Halted = !halt.Open; !pause.Open {
		r.Pause = state.Pause
	}
	switch shared := state.Next.Blocked; {
	case r.Halted:
		r.Blocked = advised(halt.Block, "")
	case !pause.Open:
		r.Blocked = advised(pause.Block, "")
	// The lock itself is newer than what the next node said about these two.
	case shared.Gate != turn.GatePause && shared.Gate != turn.GateFailedNodes:
		r.Blocked = advised(shared, state.Next.Node)
	}
}

// queueOf goes by seniority, as the next node will unless it no longer yields.
func queueOf(nodes []Sighting, state lock.State) (queue []string) {
	summaries := make([]node.Summary, len(nodes))
	for i, sighting := range nodes {
		summaries[i] = sighting.Summary
	}
	for _, contender := range state.Contenders(summaries) {
		if contender.Name == state.Next.Node && !state.Next.Yields() {
			queue = slices.Insert(queue, 0, contender.Name)
		} else {
			queue = append(queue, contender.Name)
		}
	}
	return queue
}
