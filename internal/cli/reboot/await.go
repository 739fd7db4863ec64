package reboot

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/noderota/noderota/internal/cli/progress"
	"github.com/noderota/noderota/internal/cli/status"
	"github.com/noderota/noderota/internal/cluster/lease"
)

// Await follows the requested nodes on view, until each has rebooted and finished its turn, or failed.
// It also returns when ctx ends, or one of them halts the roll; the nodes that still wait stay Requested.
func Await(ctx context.Context, client lease.Client, requests Reboots, view *progress.View) (Reboots, error) {
	w := newWaiter(requests)
	choice := status.Choice{Names: slices.Sorted(maps.Keys(w.requests))}
	if len(choice.Names) == 0 {
		return requests, nil
	}
	err := status.Follower{Saw: w.saw, Look: func(facts status.Facts, outage error) bool {
		report := status.Build(facts, client.Clock.Now(), choice)
		report.NoteOutage(outage)
		view.Show(report.Rows(view.IsTerminal()))
		return w.judge(facts, report)
	}}.Run(ctx, client)
	view.Keep()
	return w.result, err
}

type waiter struct {
	result Reboots
	// requests points into result.
	requests map[string]*Reboot

	mu     sync.Mutex
	booted map[string]bool
}

func newWaiter(requests Reboots) *waiter {
	w := &waiter{result: Reboots{slices.Clone(requests.Nodes)}, requests: map[string]*Reboot{}, booted: map[string]bool{}}
	for i, request := range w.result.Nodes {
		if request.Outcome == Requested {
			w.requests[request.Node] = &w.result.Nodes[i]
		}
	}
	return w
}

// saw notes the boot that answered a request. Nodes that are containers keep their boot id,
// so there only the record shows it, and only for a moment.
func (w *waiter) saw(s status.Sighting) {
	request, wanted := w.requests[s.Name]
	if wanted && !s.Requested && (s.Record.Recovery.Booted || s.BootID != request.bootID) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.booted[s.Name] = true
	}
}

func (w *waiter) hasBooted(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.booted[name]
}

func (w *waiter) judge(facts status.Facts, report status.Report) (done bool) {
	sightings, nodes := map[string]status.Sighting{}, map[string]status.Node{}
	for _, s := range facts.Nodes {
		sightings[s.Name] = s
	}
	for _, n := range report.Nodes {
		nodes[n.Name] = n
	}
	waiting, halting := false, false
	for name, request := range w.requests {
		if request.Outcome == Requested {
			request.Outcome, request.Detail = w.outcome(sightings[name], nodes[name])
		}
		waiting = waiting || request.Outcome == Requested
		halting = halting || (report.Halted && nodes[name].State == status.Failed)
	}
	return !waiting || halting
}

func (w *waiter) outcome(s status.Sighting, n status.Node) (Outcome, string) {
	switch {
	case s.Name == "":
		return Failed, "its Node was deleted"
	case n.State == status.Failed:
		return Failed, n.Blocked.Reason
	case n.State == status.Unlocked:
		return Failed, "it was unlocked in mid-turn"
	case s.Phase.IsOut(), s.Requested && !w.hasBooted(s.Name):
		return Requested, n.Blocked.Reason
	case w.hasBooted(s.Name):
		return Rebooted, ""
	default:
		return Failed, "the request was withdrawn, and no reboot was seen"
	}
}
