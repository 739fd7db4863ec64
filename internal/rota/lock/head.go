package lock

import (
	"slices"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/turn"
)

// mostAbsent keeps the lock far below the size limit of annotations.
const mostAbsent = 500

const answerTime = 15 * time.Second

// Head is the head of the queue: the one node that watches the holders and reads the cluster-wide gates.
type Head struct {
	// Node is the head's name in the queue; see node.Summary.QueueName.
	Node  string    `json:"node"`
	Since time.Time `json:"since"`
	// Renewed is zero until a node that was made the head has answered.
	Renewed time.Time `json:"renewed,omitzero"`
	// Blocked is the gate that stops it and every other node.
	Blocked turn.Block `json:"blocked,omitzero"`
	// Watching marks a node that wants no turn, and only looks after the others until a waiter comes.
	Watching bool `json:"watching,omitempty"`
	// Passes counts the hand-overs since the lock was last taken.
	Passes int `json:"passes,omitempty"`
	// Brisk says that it renews every few seconds.
	Brisk bool `json:"brisk,omitempty"`
	// Doubts says that the head before it went silent, so that others may be gone too.
	Doubts bool `json:"doubts,omitempty"`
}

// Yields tells whether the head still lets a node that has waited longer go first.
// One that was chosen over another does not, or two views that lag could hand over to each other for ever.
func (h Head) Yields() bool { return h.Passes == 0 }

// Claim makes a node the head. The last one must be gone, only watching, or silent.
func (s *State) Claim(name string, now time.Time, watching bool) {
	claim := Head{Node: name, Since: now, Renewed: now, Watching: watching}
	if silent := s.Head.Node; silent != "" && !s.Head.Watching {
		s.Present(silent)
		s.Absent = appendUpTo(s.Absent, silent, mostAbsent)
		// This counts as a hand-over, so the claimant goes first and nodes without agents cannot stall the roll.
		claim.Passes, claim.Doubts = s.Head.Passes+1, true
	}
	s.Present(name)
	s.Head = claim
}

// Queues tells whether a node contends for a slot of this lock. One that may not write to its Node could not use it.
func (s State) Queues(n node.Summary) bool {
	return n.Contends() && s.Owns(n) && !s.Holds(n.Name) && s.RefusalOf(n.Name) == ""
}

// Call lists nodes as absent until they answer.
func (s *State) Call(names []string, now time.Time) {
	if s.Head.Doubts = false; len(names) > 0 {
		s.CalledAt = now
	}
	for _, name := range names {
		s.Absent = appendUpTo(s.Absent, name, mostAbsent)
	}
}

// AnswersDueAt is when the nodes of the last call have had the time to answer.
func (s State) AnswersDueAt() time.Time { return s.CalledAt.Add(answerTime) }

// IsAbsent reports a waiting node whose agent is taken to be gone.
func (s State) IsAbsent(name string, now time.Time) bool {
	return slices.Contains(s.Absent, name) && !now.Before(s.AnswersDueAt())
}

// Present strikes a node off the absent list.
func (s *State) Present(name string) {
	s.Absent = slices.DeleteFunc(s.Absent, func(absent string) bool { return absent == name })
}

// HandOver makes another node the head, or nobody for "".
func (s *State) HandOver(to string, now time.Time, nodes []node.Summary) {
	s.Absent = slices.DeleteFunc(s.Absent, func(absent string) bool {
		return !slices.ContainsFunc(nodes, func(n node.Summary) bool { return n.Waits() && n.QueueName() == absent })
	})
	s.Refusals = slices.DeleteFunc(s.Refusals, func(r Refusal) bool {
		return !slices.ContainsFunc(nodes, func(n node.Summary) bool { return n.Name == r.Node })
	})
	s.Waiting = 0
	for _, n := range nodes {
		if s.Queues(n) {
			s.Waiting++
		}
	}
	if to == "" {
		s.Head, s.Blocked = Head{}, nil
		return
	}
	s.Head = Head{Node: to, Since: now, Passes: s.Head.Passes + 1}
}
