package rota

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/support/moment"
)

const (
	// unhealthyReportAfter spares people a pod that only restarts. The roll is halted from the first moment.
	unhealthyReportAfter = 10 * time.Second
	// farewell is the time that the agent of a deleted Node has to say that its node was healthy.
	farewell = 5 * time.Second
	// probationSlack is the time that an agent has to end its own probation, before others look at its node.
	probationSlack = 3 * time.Minute
)

// Notice is something about a node that a write to the lock makes known.
type Notice struct {
	Kind   NoticeKind
	Node   string
	UID    types.UID
	Reason string
}

// NoticeKind is what has become of the node.
type NoticeKind int

// The kinds of notice.
const (
	HasFailed NoticeKind = iota
	IsUnhealthy
	IsWellAgain
	IsLost
	// IsBlocked is said of the first node of a pool that a gate has begun to stop.
	IsBlocked
	IsHeldTooLong
)

// tendOwnProbation has the lock follow what the node's own agent has found.
func tendOwnProbation(f Facts) (step Step, needed bool) {
	self := f.Self
	entry, watched := f.Lock.Watching(self.Name)
	outlived := func(l lock.Lost) bool {
		return self.Health.Proven && !l.Canary && l.At.Before(self.Health.Booted) && !l.At.After(f.Memory.testsLoss)
	}
	if f.retires() || self.Phase.IsOut() || !f.Lock.Owns(self) || (watched && (entry.UID != self.UID || !entry.GoneAt.IsZero())) ||
		(!watched && self.Health.Fault == "" && !slices.ContainsFunc(f.Lock.Lost, outlived)) {
		return Step{}, false
	}
	step = Step{Action: MarkHealth, Lock: f.Lock.Clone()}
	step.Lock.Lost = slices.DeleteFunc(step.Lock.Lost, outlived)
	step.follow(self, f)
	return step, step.changesHealth(f.Lock)
}

// tendProbation is the head's look at the nodes on probation whose own agents may be down. A lagging watch
// would have it contradict those that are not, so it writes only what a fresh read shows.
func tendProbation(f Facts) (step Step, needed bool) {
	step = Step{Action: MarkHealth, Lock: f.Lock.Clone()}
	for _, name := range f.inDoubt() {
		n, fetched := f.fetched(name)
		entry, watched := f.Lock.Watching(name)
		switch {
		case !fetched:
			return Step{Action: FetchNode, Node: name}, true
		case watched && n.UID != entry.UID:
			step.settleDeleted(entry, f)
		case n.UID == "":
		case n.Health.Fault == "" && f.Now.After(entry.Until.Add(probationSlack)):
			step.Lock.Unwatch(name)
		default:
			step.follow(n, f)
		}
	}
	return step, step.changesHealth(f.Lock)
}

// inDoubt names the nodes whose entries may have to change, going by the watch.
func (f Facts) inDoubt() (names []string) {
	for _, entry := range f.Lock.Probation {
		isThere := func(n node.Summary) bool { return n.Name == entry.Node && n.UID == entry.UID }
		overdue := entry.Fault == "" && entry.Node != f.Self.Name && f.Now.After(entry.Until.Add(probationSlack))
		if overdue || !slices.ContainsFunc(f.Nodes, isThere) {
			names = append(names, entry.Node)
		}
	}
	for _, n := range f.Nodes {
		if (n.Health.Fault == "" && !n.Health.OnProbation()) || n.Name == f.Self.Name || n.Phase.IsOut() || !f.Lock.Owns(n) || slices.Contains(names, n.Name) {
			continue
		}
		if entry, watched := f.Lock.Watching(n.Name); watched || n.Health.Fault != "" {
			trial := Step{Lock: f.Lock.Clone()}
			if trial.follow(n, f); trial.changesHealth(f.Lock) {
				names = append(names, cmp.Or(entry.Node, n.Name))
			}
		}
	}
	return names
}

// follow brings a node's entry up to date, and gathers what is to be said about it.
func (s *Step) follow(n node.Summary, f Facts) {
	entry, watched := s.Lock.Watching(n.Name)
	notice := Notice{Node: n.Name, UID: n.UID, Reason: n.Health.Fault}
	if n.Health.Fault == "" || n.Dismissed {
		if entry.Reported != "" && n.Health.Fault == "" && !n.Phase.IsOut() {
			notice.Kind = IsWellAgain
			s.Notices = append(s.Notices, notice)
		}
		if !n.Health.OnProbation() || n.Dismissed {
			s.Lock.Unwatch(n.Name)
		} else if watched {
			s.Lock.Watch(lock.WatchedFor(n))
		}
		return
	}
	wanted := lock.WatchedFor(n)
	wanted.Fault, wanted.FaultSince, wanted.Reported = n.Health.Fault, cmp.Or(entry.FaultSince, f.Now), entry.Reported
	if moment.HasCome(f.nextReport(wanted), f.Now) {
		if notice.Kind, wanted.Reported = IsUnhealthy, lock.ReportedUnhealthy; entry.Reported == lock.ReportedUnhealthy {
			notice.Kind, wanted.Reported = HasFailed, lock.ReportedFailed
		}
		s.Notices = append(s.Notices, notice)
	}
	s.Lock.Watch(wanted)
}

// nextReport is when more is to be said of an unhealthy node, and zero for never.
func (f Facts) nextReport(entry lock.Watched) time.Time {
	switch {
	case !entry.GoneAt.IsZero():
		return entry.GoneAt.Add(farewell)
	case entry.Fault == "" || entry.Reported == lock.ReportedFailed:
		return time.Time{}
	case entry.Reported == lock.ReportedUnhealthy:
		return entry.FaultSince.Add(f.RecoveryTimeout)
	}
	return entry.FaultSince.Add(min(unhealthyReportAfter, f.RecoveryTimeout))
}

// settleDeleted does not count a node that a later one has outlived: spot nodes go all the time.
func (s *Step) settleDeleted(entry lock.Watched, f Facts) {
	outlived := slices.ContainsFunc(f.Nodes, func(n node.Summary) bool {
		return f.Lock.Owns(n) && n.Health.Booted.After(entry.Booted) && n.Health.Fault == "" && n.Ready && !n.Phase.IsOut()
	})
	switch {
	case outlived:
		s.Lock.Unwatch(entry.Node)
	case entry.Fault == "" && entry.GoneAt.IsZero():
		entry.GoneAt = f.Now
		s.Lock.Watch(entry)
	case entry.Fault != "" || moment.HasCome(f.nextReport(entry), f.Now):
		s.Lock.Unwatch(entry.Node)
		reason := "its Node was deleted while it was on probation: " + cmp.Or(entry.Fault, "its agent had gone silent")
		s.lose(lock.Lost{Node: entry.Node, At: f.Now, Reason: reason}, entry.UID)
	}
}

func (s *Step) lose(lost lock.Lost, uid types.UID) {
	lost.Canary = s.Lock.DropCanary(lost.Node) || lost.Canary
	s.Lock.Lose(lost)
	s.Notices = append(s.Notices, Notice{IsLost, lost.Node, uid, lost.Reason})
}

func (s *Step) changesHealth(before lock.State) bool {
	return !slices.Equal(s.Lock.Probation, before.Probation) || !slices.Equal(s.Lock.Lost, before.Lost)
}

// probationTroubleAt is from when another node's entry needs looking after.
func (f Facts) probationTroubleAt(entry lock.Watched) time.Time {
	switch {
	case entry.Node == f.Self.Name && entry.UID == f.Self.UID:
		return time.Time{}
	case entry.Fault != "" || !entry.GoneAt.IsZero() || entry.Node == f.Self.Name:
		return cmp.Or(entry.FaultSince, entry.GoneAt, entry.Booted).Add(unhealthyReportAfter)
	}
	return entry.Until.Add(probationSlack + time.Second)
}

// Farewell is the lock once the agent of a deleted Node has said that it was healthy. It tells whether that is a change.
func Farewell(state lock.State, last node.Summary) (lock.State, bool) {
	if entry, watched := state.Watching(last.Name); !watched || entry.UID != last.UID || entry.Fault != "" || last.Health.Fault != "" {
		return state, false
	}
	state = state.Clone()
	state.Unwatch(last.Name)
	return state, true
}
