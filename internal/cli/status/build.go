package status

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/rota"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/rota/policy/calendar"
	"github.com/noderota/noderota/internal/support/moment"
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
	rules     policy.Policy
	agentOn   func(workload.Site) workload.Presence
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
	b := builder{now: now, lock: state, rules: settings, agentOn: facts.AgentOn, shared: r.Blocked, positions: map[string]int{}}
	for n := range rota.Queue(state, facts.summaries(), settings) {
		r.Queue = append(r.Queue, n.Name)
		b.positions[n.Name] = len(r.Queue)
	}
	r.movedAt = state.Head.Since
	for _, sighting := range facts.Nodes {
		r.movedAt = moment.Later(r.movedAt, sighting.Health.Booted)
		if choice.picks(sighting) {
			n := b.explain(sighting)
			r.Nodes = append(r.Nodes, n)
			r.Summary.count(n)
		}
	}
	for _, holder := range state.Holders {
		if !facts.Has(holder.Node) && choice.picks(Sighting{Summary: node.Deleted(holder.Node)}) {
			r.Nodes = append(r.Nodes, deleted(holder))
		}
	}
	return r
}

// Has tells whether there is a Node of that name.
func (f Facts) Has(name string) bool {
	return slices.ContainsFunc(f.Nodes, func(s Sighting) bool { return s.Name == name })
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
	window := Window{Open: true, Until: until, Text: "open until " + moment.Stamp(until)}
	if next := days.NextChange(until); !next.IsZero() {
		window.Text += "; the next opens " + moment.Stamp(next)
	}
	return window
}

func (r *Report) describeLock(facts Facts, state lock.State, settings policy.Policy) {
	r.Lost = state.Lost
	r.Lock = Lock{Namespace: facts.Where.Namespace, Name: facts.Where.Name, Concurrency: settings.Concurrency, Holders: []Holder{}}
	for _, h := range state.Holders {
		r.Lock.Holders = append(r.Lock.Holders, Holder{Node: h.Node, Since: h.Since, Failure: h.Failure})
	}
	standing := rota.StandingOf(state, facts.summaries(), settings, r.now)
	if r.Halted, r.Blocked = standing.Halted, advised(standing.Block, state.Head.Node); standing.Paused {
		r.Pause = state.Pause
	}
}
