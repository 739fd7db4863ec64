// Package lock is the value that says which nodes may be out, and which is at the head of the queue.
package lock

import (
	"slices"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/support/stored"
	"github.com/noderota/noderota/internal/turn"
)

// State is the lock.
type State struct {
	// Name is NAMESPACE/NAME of the Lease that it was read from.
	Name string `json:"-"`
	// Stale marks an agent's copy that may have changed since, in ways that it was not to hear.
	Stale   bool     `json:"-"`
	Version int      `json:"version"`
	Holders []Holder `json:"holders"`
	Head    Head     `json:"next,omitzero"`
	// Absent lists waiting nodes that did not answer as the head. A live agent strikes itself off.
	Absent []string `json:"absent,omitempty"`
	// CalledAt is when nodes were last listed there only to see whether they answer.
	CalledAt time.Time `json:"calledAt,omitzero"`
	Audience Audience  `json:"audience,omitzero"`
	// Waiting is how many nodes contended at the last count. It spreads out their claims.
	Waiting int `json:"waiting,omitempty"`
	// Pause is the one without a pool or an id. Pauses has the others.
	Pause  Pause   `json:"pause,omitzero"`
	Pauses []Pause `json:"pauses,omitempty"`
	// Policy names the agents' ConfigMap, so that a release that knows none stops.
	Policy string `json:"policy,omitempty"`
	Rolls  []Roll `json:"rolls,omitempty"`
	// Blocked has what stops each pool. Head.Blocked is then only about the head's own.
	Blocked []PoolBlock `json:"blocked,omitempty"`
	// Cordoned lists the nodes that may be cordoned while pods block them. They hold no slot.
	Cordoned []Cordon `json:"cordoned,omitempty"`
	// Spent lists the entries of kured's lock whose turns we took over.
	Spent []KuredEntry `json:"spent,omitempty"`
	// Probation has the nodes that were rebooted last, and all that are unhealthy.
	Probation []Watched `json:"probation,omitempty"`
	Lost      []Lost    `json:"lost,omitempty"`
	Refusals  []Refusal `json:"refusals,omitempty"`

	original stored.Original
}

// Clone gives a state that can be changed.
func (s State) Clone() State {
	s.Holders, s.Absent, s.Spent = slices.Clone(s.Holders), slices.Clone(s.Absent), slices.Clone(s.Spent)
	s.Probation, s.Lost, s.Refusals = slices.Clone(s.Probation), slices.Clone(s.Lost), slices.Clone(s.Refusals)
	s.Pauses, s.Rolls, s.Blocked, s.Cordoned = slices.Clone(s.Pauses), slices.Clone(s.Rolls), slices.Clone(s.Blocked), slices.Clone(s.Cordoned)
	return s
}

// Holder finds a node's entry.
func (s State) Holder(node string) (Holder, bool) {
	if i := s.index(node); i >= 0 {
		return s.Holders[i], true
	}
	return Holder{}, false
}

// Holds tells whether the node has an entry.
func (s State) Holds(node string) bool { return s.index(node) >= 0 }

// Owns is false for a node that is known to belong to an install with another lock.
func (s State) Owns(n node.Summary) bool { return n.Lock == "" || s.Name == "" || n.Lock == s.Name }

// IsOut is the one answer to whether a node is out: it has a slot, or its own record says that it needs one.
func (s State) IsOut(n node.Summary) bool { return (n.NeedsSlot() && s.Owns(n)) || s.Holds(n.Name) }

// Stays tells whether pods on the node can be counted on: it is not being removed, nor out under any lock.
func (s State) Stays(n node.Summary) bool { return !n.Leaving && !n.NeedsSlot() && !s.Holds(n.Name) }

// HasFailed reports a node whose turn will not end by waiting.
func (s State) HasFailed(n node.Summary, now time.Time) bool {
	h, holds := s.Holder(n.Name)
	return n.Phase == turn.Failed || (holds && h.Kind == Reboot && h.Trouble(now) != "")
}

func (s State) index(node string) int {
	return slices.IndexFunc(s.Holders, func(h Holder) bool { return h.Node == node })
}

// Put takes a slot or renews it. The gates are the caller's business.
func (s *State) Put(h Holder) {
	if i := s.index(h.Node); i >= 0 {
		s.Holders[i] = h
	} else {
		s.Holders = append(s.Holders, h)
	}
}

// Release frees a node's slot.
func (s *State) Release(node string) {
	s.Holders = slices.DeleteFunc(s.Holders, func(h Holder) bool { return h.Node == node })
}

// Failed lists the failed nodes.
func (s State) Failed() []Holder {
	return slices.DeleteFunc(slices.Clone(s.Holders), func(h Holder) bool { return h.Failure == "" })
}
