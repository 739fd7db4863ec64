package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/noderota/noderota/internal/cli/history"
	"github.com/noderota/noderota/internal/cli/status"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
	stored "github.com/noderota/noderota/internal/turn/history"
)

// State says whether a node needs a reboot.
type State string

// The states. A node is Unknown if nothing would tell that it is due.
const (
	Current State = "current"
	Due     State = "due"
	Overdue State = "overdue"
	Unknown State = "unknown"
	// OldKernel is a node that asks for no reboot, although its last one did not bring the new kernel.
	OldKernel State = "old-kernel"
)

// Node is the evidence on one node. Its texts are safe to print.
type Node struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	stored.System
	// Booted is zero if no agent has seen the boot.
	Booted time.Time `json:"booted,omitzero"`
	// DueSince and Reason are those of the reboot that it needs. Why says what keeps it from that, or why it is Unknown.
	DueSince time.Time `json:"dueSince,omitzero"`
	Reason   string    `json:"reason,omitempty"`
	Why      string    `json:"why,omitempty"`
	// OldKernel says that it still runs the kernel that its last update was to replace.
	OldKernel bool `json:"oldKernel"`
	// Turns are those that the report covers, oldest first.
	Turns []history.Turn `json:"turns"`
}

type judge struct {
	terms       Terms
	now         time.Time
	knowsAgents bool
}

func (j judge) node(s status.Sighting, state *status.Node) Node {
	n := Node{Name: s.Name, State: Current, System: history.Printable(stored.System(s.System)), Turns: history.TurnsOf(s, j.now)}
	n.Booted, _ = s.History.BootTime(s.BootID)
	// A later boot that changed nothing does not clear the flag.
	n.OldKernel = slices.ContainsFunc(n.Turns, func(t history.Turn) bool { return t.OldKernel && t.After.Kernel == n.Kernel })
	if n.Turns = j.covered(n.Turns); needsReboot(s) {
		n.State, n.DueSince = Due, cmp.Or(s.Record.Queue.DueSince, turn.ParseRequest(s.Request).At)
		n.Reason, n.Why = reasonOf(s), cmp.Or(state.NoAgent, state.Blocked.Reason, state.Excluded, "it is "+string(state.State))
		if j.terms.Within > 0 && !n.DueSince.IsZero() && j.now.Sub(n.DueSince) > j.terms.Within {
			n.State = Overdue
		}
	} else if n.Why = j.doubt(s, state); n.Why != "" {
		n.State = Unknown
	} else if n.OldKernel {
		n.State = OldKernel
	}
	n.Why = phrase.Line(n.Why)
	return n
}

// covered keeps, with no --since, the last reboot with the tries before it and all that came after.
func (j judge) covered(turns []history.Turn) []history.Turn {
	if last, rebooted := lastReboot(turns); rebooted && j.terms.Since.IsZero() {
		return history.After(turns, cmp.Or(last.Due, last.Started))
	}
	return history.After(turns, j.terms.Since)
}

// needsReboot goes by the Node's own record, whichever install that belongs to. A hold alone needs none.
func needsReboot(s status.Sighting) bool {
	r := s.Record
	switch {
	case s.Requested:
		return true
	case r.Phase == turn.Idle || (r.Recovery.Booted && !r.Recovery.SameBoot):
		return false
	}
	return !r.RequestOnly
}

func reasonOf(s status.Sighting) string {
	request := turn.ParseRequest(s.Request)
	asked := turn.Asked{Requested: s.Requested, By: request.By, Reason: request.Reason, Urgent: request.Urgent}
	return phrase.Line(history.Turn{Reason: s.Record.Reason, Request: asked}.Why())
}

// doubt is why a node might be due without our knowing.
func (j judge) doubt(s status.Sighting, state *status.Node) string {
	switch {
	case s.Unreadable != "":
		return s.Unreadable
	case s.SentinelError != "":
		return "the sentinel gives no answer: " + s.SentinelError
	case state.NoAgent != "":
		return state.NoAgent
	case !s.Ready:
		return node.NotReady
	case !j.knowsAgents && s.Record.Phase == turn.Idle && s.HistoryError == "" && !s.History.Knows(s.BootID):
		return "no agent has reported on this boot"
	}
	return ""
}

func lastReboot(turns []history.Turn) (history.Turn, bool) {
	for _, t := range slices.Backward(turns) {
		if !t.Booted.IsZero() {
			return t, true
		}
	}
	return history.Turn{}, false
}

// needsAttention is true of all but a node that is as it should be, or merely waits for its turn.
func (n Node) needsAttention() bool { return n.State == Overdue || n.State == Unknown || n.OldKernel }

// finding is what a reader should know of the node beyond its state.
func (n Node) finding() string {
	if !n.OldKernel {
		return n.Why
	}
	return strings.TrimPrefix(n.Why+"; "+history.OldKernelWarning, "; ")
}

// dueFor is empty unless the node has been due since a known time.
func (n Node) dueFor(now time.Time) string {
	if n.DueSince.IsZero() {
		return ""
	}
	return history.Length(max(0, now.Sub(n.DueSince).Seconds()))
}

// took is the time from due to booted of the last reboot, if the node was due for that.
func (n Node) took() string {
	last, _ := lastReboot(n.Turns)
	if seconds, counts := dueToBooted(last); counts {
		return history.Length(seconds)
	}
	return ""
}

// byUrgency puts overdue nodes first, the longest due on top.
func byUrgency(nodes []Node) []Node {
	rank := func(n Node) int {
		return slices.Index([]bool{n.State == Overdue, n.State == Unknown, n.OldKernel, n.State == Due, true}, true)
	}
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b Node) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.DueSince.Compare(b.DueSince))
	})
}

func stampOf(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return moment.Stamp(t)
}
