package turn

import (
	"slices"
	"time"

	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/support/phrase"
)

// Hold asks for a turn with no reboot of ours, in which the node stays drained until the request is removed.
type Hold struct {
	// ID tells one holder from another.
	ID     string    `json:"id,omitempty"`
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	// For is how long the node is expected to be held, in nanoseconds. 0 is not known.
	For time.Duration `json:"for,omitempty"`
	// Urgent is as in a Request.
	Urgent bool `json:"urgent,omitempty"`
}

// Describe is as in a Request.
func (h Hold) Describe() string { return whoAndWhy(h.By, h.Reason) }

// HoldInEffect is the hold that the node's present or next turn serves, of the hold and the request on its Node.
// A turn that has begun keeps its purpose. Before that a hold goes first, unless only the reboot is urgent.
func (r Record) HoldInEffect(hold *Hold, request *string) *Hold {
	switch {
	case hold == nil, r.Phase.IsOut() && r.Hold == nil:
		return nil
	case !r.Phase.IsOut() && !hold.Urgent && request != nil && ParseRequest(*request).Urgent:
		return nil
	}
	// The record has a copy, and people may write any text.
	bounded := *hold
	bounded.ID, bounded.By, bounded.Reason, bounded.Since = phrase.Line(hold.ID), phrase.Line(hold.By), phrase.Line(hold.Reason), hold.Since.UTC()
	return &bounded
}

func (f Facts) hold() *Hold { return f.Record.HoldInEffect(f.Hold, f.Request) }

// HeldUntil is the end of --for. It is zero without one, and unless the node is held.
func (r Record) HeldUntil() time.Time {
	if r.Phase != Held || r.Hold == nil || r.Hold.For <= 0 {
		return time.Time{}
	}
	return r.Since.Add(r.Hold.For)
}

// whileHeld ends only with the release, since someone may be working on the host.
func whileHeld(f Facts) Step {
	hold, until := f.hold(), f.Record.HeldUntil()
	switch {
	case hold == nil:
		return do(EndHold)
	case *hold != *f.Record.Hold:
		return do(NoteHold)
	}
	held := Block{Gate: GateHold, Subject: hold.By, Reason: "the node is held" + hold.Describe()}
	if moment.HasCome(until, f.Now) {
		held.Reason += ", and was to be released by " + moment.Stamp(until)
	}
	if !f.Cordoned {
		held.Reason += "; someone has uncordoned it, so it may run pods again"
	}
	return waitFor(held, until)
}

// released starts the recovery. On the same boot, the pods' present status is as good as a new one.
func (r *Record) released(f Facts) {
	r.enter(Recovering, f.Now)
	r.Recovery, r.Deadline = Recovery{Booted: true, SameBoot: f.Boot == r.Reboot.From}, f.Now.Add(f.Settings.RecoveryTimeout)
	if r.Recovery.SameBoot {
		r.Reboot.Request, r.Reboot.Daemons = nil, slices.Clone(r.Reboot.Daemons)
		for i := range r.Reboot.Daemons {
			r.Reboot.Daemons[i].Run = ""
		}
	}
}
