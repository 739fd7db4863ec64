package lock

import (
	"slices"
	"time"
)

// Audience is set in a large cluster, where most agents hear only the changes of the lock that concern them.
// A release that knows none drops it, and all agents then hear every change again.
type Audience struct {
	// Size is the number of nodes. Since is when the sentries were chosen.
	Size  int       `json:"size"`
	Since time.Time `json:"since"`
	// Sentries hear every change, so that a silent head or holder is noticed. Agents add themselves, up to Wanted.
	Sentries []string `json:"sentries,omitempty"`
	Wanted   int      `json:"wanted"`
}

// IsOn tells whether there is an audience.
func (a Audience) IsOn() bool { return a.Wanted > 0 }

// IsQuiet tells whether it has its sentries, so that the other agents may be spared.
func (a Audience) IsQuiet() bool { return a.IsOn() && len(a.Sentries) >= a.Wanted }

// Attention is how much of the lock an agent hears. Each hears all that the one before it does.
type Attention int

const (
	// Idle agents hear what they report in their metrics, and that they are made the head of the queue.
	Idle Attention = iota + 1
	// Contending agents also hear that the queue has no head.
	Contending
	// Close agents hear every change.
	Close
)

// Reach is the least attention with which an agent other than the head hears of the change from before to s.
func (s State) Reach(before State) Attention {
	switch {
	case !s.Audience.IsQuiet() || !before.Audience.IsQuiet() || !s.standsAs(before):
		return Idle
	case !slices.Equal(s.AwaitedKuredTurns(), before.AwaitedKuredTurns()):
		// The agent that can finish such a turn may be idle.
		return Idle
	case s.Head.Node == "" || s.Head.Watching || !s.CalledAt.Equal(before.CalledAt):
		return Contending
	}
	return Close
}

// IsSameFor tells whether two states differ only in what a node that has its slot need not know: other nodes' turns and the queue.
func (s State) IsSameFor(node string, other State) bool {
	ours, _ := s.Holder(node)
	theirs, _ := other.Holder(node)
	return ours == theirs && s.standsAs(other)
}

// standsAs compares what every agent reports.
func (s State) standsAs(other State) bool {
	return s.Pause == other.Pause && s.Policy == other.Policy && slices.Equal(s.Pauses, other.Pauses) && slices.Equal(s.troubled(), other.troubled())
}

// IsTroubled tells whether the lock has something that agents report.
func (s State) IsTroubled(now time.Time) bool {
	return len(s.troubled()) > 0 || len(s.ActivePauses(now)) > 0
}

// IsAtRest tells whether the lock shows nothing that a node would have to wait for.
func (s State) IsAtRest(now time.Time) bool { return len(s.Holders) == 0 && !s.IsTroubled(now) }

type trouble struct {
	node           string
	failed, isLost bool
}

func (s State) troubled() (all []trouble) {
	for _, h := range s.Holders {
		if h.Failure != "" {
			all = append(all, trouble{node: h.Node, failed: true})
		}
	}
	for _, w := range s.Probation {
		if w.Fault != "" {
			all = append(all, trouble{node: w.Node, failed: w.Reported == ReportedFailed})
		}
	}
	for _, l := range s.Lost {
		all = append(all, trouble{node: l.Node, isLost: true})
	}
	return all
}

// IsInUseBeside tells whether another node is out. In a copy that is stale, that is taken to be so.
func (s State) IsInUseBeside(name string) bool {
	return s.Stale || slices.ContainsFunc(s.Holders, func(h Holder) bool { return h.Node != name })
}
