package lock

import (
	"slices"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/turn"
)

const (
	// NextRenewal is how often the next node shows that it is alive.
	NextRenewal = 30 * time.Second

	nextLapse       = 75 * time.Second
	unansweredLapse = 15 * time.Second
	// mostAbsent keeps the lock far below the size limit of annotations.
	mostAbsent = 500
)

// Next is the place of the one node that watches the holders and reads the cluster-wide gates.
type Next struct {
	Node  string    `json:"node"`
	Since time.Time `json:"since"`
	// Renewed is zero until a node that was given the place has answered.
	Renewed time.Time `json:"renewed,omitzero"`
	// Blocked is the gate that it waits at.
	Blocked turn.Block `json:"blocked,omitzero"`
	// Watching marks a node that wants no turn, and only looks after failed holders until a waiter comes.
	Watching bool `json:"watching,omitempty"`
	// Passes counts the hand-overs since the lock was last taken.
	Passes int `json:"passes,omitempty"`
}

// Lapse is how long the entry may stay unchanged before another node claims the place.
// Each node measures that on its own clock, so skew does not matter.
func (n Next) Lapse() time.Duration {
	if n.Renewed.IsZero() {
		return unansweredLapse
	}
	return nextLapse
}

// Yields tells whether the next node still lets one that has waited longer go first.
// One that was chosen over another does not, or two views that lag could pass the place for ever.
func (n Next) Yields() bool { return n.Passes == 0 }

// Claim takes the next place, which must be empty, only watched, or lapsed.
func (s *State) Claim(name string, now time.Time, watching bool) {
	claim := Next{Node: name, Since: now, Renewed: now, Watching: watching}
	if lapsed := s.Next.Node; lapsed != "" && !s.Next.Watching {
		s.Present(lapsed)
		s.Absent = append(s.Absent[max(0, len(s.Absent)+1-mostAbsent):], lapsed)
		// This counts as a hand-over, so the claimant goes first and nodes without agents cannot stall the roll.
		claim.Passes = s.Next.Passes + 1
	}
	s.Present(name)
	s.Next = claim
}

// Present strikes a node off the absent list.
func (s *State) Present(name string) {
	s.Absent = slices.DeleteFunc(s.Absent, func(absent string) bool { return absent == name })
}

// Contenders lists the nodes that could use the next place, the longest waiting first.
func (s State) Contenders(nodes []node.Summary) []node.Summary {
	var contenders []node.Summary
	for _, n := range nodes {
		if n.Contends() && !s.Holds(n.Name) && !slices.Contains(s.Absent, n.Name) {
			contenders = append(contenders, n)
		}
	}
	slices.SortStableFunc(contenders, func(a, b node.Summary) int { return a.QueuedSince.Compare(b.QueuedSince) })
	return contenders
}

// HandOver gives the next place to a node, or leaves it empty for "".
func (s *State) HandOver(to string, now time.Time, nodes []node.Summary) {
	s.Absent = slices.DeleteFunc(s.Absent, func(absent string) bool {
		return !slices.ContainsFunc(nodes, func(n node.Summary) bool { return n.Name == absent && n.Phase == turn.Waiting })
	})
	s.Waiting = 0
	for _, n := range nodes {
		if n.Contends() && !s.Holds(n.Name) {
			s.Waiting++
		}
	}
	if to == "" {
		s.Next = Next{}
		return
	}
	s.Next = Next{Node: to, Since: now, Passes: s.Next.Passes + 1}
}
