package turn

import (
	"slices"
	"time"

	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/support/stored"
)

const (
	// A sentinel gets at most mostSentinelReboots within sentinelPeriod, however it comes back.
	mostSentinelReboots, sentinelPeriod = 2, time.Hour
	// bootMemory is how long a node counts as one that was rebooted.
	bootMemory = 24 * time.Hour
	// A pod that has relapsed must be ready for firstSteadiness to count, doubling with each relapse.
	firstSteadiness, longestSteadiness = 5 * time.Second, 5 * time.Minute
)

// Notes are what a Node carries from one turn to the next. Every part of them ends by itself.
type Notes struct {
	// Lock names the install that wrote them.
	Lock string `json:"lock,omitempty"`
	// Booted is when the node was last back from a boot that it was due for.
	Booted    time.Time `json:"booted,omitzero"`
	Probation Probation `json:"probation,omitzero"`
	// Proven says that it has completed the probation of that boot.
	Proven          bool        `json:"proven,omitempty"`
	SentinelReboots []time.Time `json:"sentinelReboots,omitempty"`
	// OutsideBalancersUntil is when the load balancers will have taken the node back.
	OutsideBalancersUntil time.Time `json:"outsideBalancersUntil,omitzero"`
	// KuredTurn is the time in the entry of kured's lock that was taken over, for as long as the entry is there.
	KuredTurn string `json:"kuredTurn,omitempty"`
	// SentinelError is why the sentinel gives no answer.
	SentinelError string `json:"sentinelError,omitempty"`

	original stored.Original
}

// Probation is the time after a boot in which an unhealthy node halts the roll. It lasts beyond Until while the node is unhealthy.
type Probation struct {
	Until    time.Time `json:"until"`
	Daemons  []Daemon  `json:"daemons,omitempty"`
	Fault    Block     `json:"fault,omitzero"`
	Relapses int       `json:"relapses,omitempty"`
}

// IsOn tells whether there is a probation.
func (p Probation) IsOn() bool { return !p.Until.IsZero() }

// Steadiness is how long a pod must have been ready, so that a crash loop does not look well between its crashes.
func (p Probation) Steadiness() time.Duration {
	if !p.Fault.Holds() {
		return 0
	}
	return steadiness(p.Relapses)
}

func steadiness(relapses int) time.Duration {
	if relapses == 0 {
		return 0
	}
	return doubled(firstSteadiness, relapses-1, longestSteadiness)
}

// ParseNotes takes what it cannot read as no notes, since damaged ones must not block a turn.
func ParseNotes(text string) Notes {
	if text == "" {
		return Notes{}
	}
	notes, original, err := stored.Read[Notes](text)
	if err != nil {
		return Notes{}
	}
	notes.original = original
	return notes
}

// Encode gives the stored form, which is empty if nothing is noted.
func (n Notes) Encode() (string, error) {
	bare := n
	bare.Lock = ""
	if text, err := stored.Write(bare, n.original); text == "{}" || err != nil {
		return "", err
	}
	return stored.Write(n, n.original)
}

// After is the notes once a step of a turn has been taken. The facts are those before it.
func (n Notes) After(step Step, f Facts) Notes {
	r := f.Record
	if (step.Action == Finish || step.Action == Restore) && !r.Balancers.LeftAt.IsZero() && f.Settings.BalancerReturn > 0 {
		n.OutsideBalancersUntil = f.Now.Add(f.Settings.BalancerReturn)
	}
	switch step.Action {
	case NoteOutsideBoot:
		n = n.booted(f, f.Inventory.AllDaemons)
	case NoteBoot:
		if !r.RequestOnly && r.Reboot.Request == nil {
			earlier := n.SentinelReboots[max(0, len(n.SentinelReboots)+1-mostSentinelReboots):]
			n.SentinelReboots = append(slices.Clip(earlier), f.Now)
		}
	case Finish:
		// Work on a held node may break it too, but says nothing about an update.
		if n.Probation = newProbation(f, r.Reboot.Daemons); !r.Recovery.SameBoot {
			n = n.booted(f, r.Reboot.Daemons)
		}
		if r.Unlocked {
			n.Probation, n.Proven = Probation{}, false
		}
	}
	return n
}

func (n Notes) booted(f Facts, daemons []Daemon) Notes {
	n.Booted, n.Probation, n.Proven = f.Now, newProbation(f, daemons), f.Settings.Probation == 0
	return n
}

func newProbation(f Facts, daemons []Daemon) Probation {
	if f.Settings.Probation == 0 {
		return Probation{}
	}
	return Probation{Until: f.Now.Add(f.Settings.Probation), Daemons: daemons}
}

// Judged is the notes after a look at the health of a node on probation. The fault is empty for a healthy one.
func (n Notes) Judged(fault Block, now time.Time) Notes {
	if fault.Holds() && !n.Probation.Fault.Holds() {
		n.Probation.Relapses++
	}
	if n.Probation.Fault = fault; !fault.Holds() && !now.Before(n.Probation.Until) {
		n.Probation, n.Proven = Probation{}, !n.Booted.IsZero()
	}
	return n
}

// Expiry is when all that the last turn left is of no more use. It is zero if nothing is left, or the probation goes on.
func (n Notes) Expiry() time.Time {
	switch {
	case n.Probation.IsOn():
		return time.Time{}
	case n.Booted.IsZero():
		return n.OutsideBalancersUntil
	}
	return moment.Later(n.Booted.Add(bootMemory), n.OutsideBalancersUntil)
}

// Expired keeps only what does not end by time.
func (n Notes) Expired() Notes {
	return Notes{Lock: n.Lock, KuredTurn: n.KuredTurn, SentinelError: n.SentinelError, original: n.original}
}

// sentinelAllowedAt is when the sentinel may have another reboot.
func (n Notes) sentinelAllowedAt() time.Time {
	if len(n.SentinelReboots) < mostSentinelReboots {
		return time.Time{}
	}
	return n.SentinelReboots[0].Add(sentinelPeriod)
}
