// Package lock is the JSON annotation on a Lease that says which nodes may be out, and which is next.
// It is changed only by compare-and-swap.
package lock

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/turn"
)

// Version is the format that this release writes, and the newest that it reads.
const Version = 1

// State is the lock.
type State struct {
	Version int      `json:"version"`
	Holders []Holder `json:"holders"`
	Next    Next     `json:"next,omitzero"`
	// Absent lists waiting nodes that let the next place lapse. A live agent strikes itself off.
	Absent []string `json:"absent,omitempty"`
	// Waiting is how many nodes contended at the last count. It spreads out their claims.
	Waiting int   `json:"waiting,omitempty"`
	Pause   Pause `json:"pause,omitzero"`
	// Spent lists the entries of kured's lock whose turns we took over.
	Spent []KuredEntry `json:"spent,omitempty"`
}

// Holder is a node that is out.
type Holder struct {
	Node string    `json:"node"`
	UID  types.UID `json:"uid"`
	Kind Kind      `json:"kind"`
	// Owner tells one `noderota drain` from another.
	Owner   string    `json:"owner,omitempty"`
	Since   time.Time `json:"since"`
	Renewed time.Time `json:"renewed"`
	// TTL is how long the holder may be silent, in nanoseconds. 0 is for ever.
	TTL time.Duration `json:"ttl"`
	// Deadline is when the node counts as failed even so.
	Deadline time.Time `json:"deadline,omitzero"`
	Boot     turn.Boot `json:"boot,omitzero"`
	Metadata Metadata  `json:"metadata"`
	// Failure is why this is a failed node.
	Failure string `json:"failure,omitempty"`
}

// Metadata mirrors the turn record. The copy on the Node wins.
type Metadata struct {
	Unschedulable bool `json:"unschedulable"`
}

// Kind says who looks after a holder.
type Kind string

const (
	// Reboot is an agent's turn. Its silence makes a failed node.
	Reboot Kind = "reboot"
	// Retire is a `noderota drain`. Its silence frees the place.
	Retire Kind = "retire"
)

// Pause stops new turns.
type Pause struct {
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	// Until is zero for a pause with no end.
	Until time.Time `json:"until,omitzero"`
}

// ActiveAt tells whether there is a pause then.
func (p Pause) ActiveAt(now time.Time) bool {
	return !p.Since.IsZero() && (p.Until.IsZero() || now.Before(p.Until))
}

// Parse reads a stored lock. What it refuses must not be overwritten.
func Parse(stored string) (State, error) {
	var s State
	err := json.Unmarshal([]byte(stored), &s)
	switch {
	case s.Version > Version:
		return State{}, fmt.Errorf("it has version %d, and this release reads up to %d", s.Version, Version)
	case err != nil:
		return State{}, err
	case s.Version < 1:
		return State{}, errors.New("it has no version")
	case slices.ContainsFunc(s.Holders, func(h Holder) bool { return h.Node == "" }):
		return State{}, errors.New("a holder has no node")
	}
	return s, nil
}

// Encode gives the stored form.
func (s State) Encode() (string, error) {
	s.Version = Version
	if s.Holders == nil {
		s.Holders = []Holder{}
	}
	stored, err := json.Marshal(s)
	return string(stored), err
}

// Clone gives a state that can be changed.
func (s State) Clone() State {
	s.Holders, s.Absent, s.Spent = slices.Clone(s.Holders), slices.Clone(s.Absent), slices.Clone(s.Spent)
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

func (s State) index(node string) int {
	return slices.IndexFunc(s.Holders, func(h Holder) bool { return h.Node == node })
}

// Put takes a place or renews it. The gates are the caller's business.
func (s *State) Put(h Holder) {
	if i := s.index(h.Node); i >= 0 {
		s.Holders[i] = h
	} else {
		s.Holders = append(s.Holders, h)
	}
}

// Release frees a node's place.
func (s *State) Release(node string) {
	s.Holders = slices.DeleteFunc(s.Holders, func(h Holder) bool { return h.Node == node })
}

// Failed lists the failed nodes.
func (s State) Failed() []Holder {
	return slices.DeleteFunc(slices.Clone(s.Holders), func(h Holder) bool { return h.Failure == "" })
}
