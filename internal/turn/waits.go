package turn

import (
	"cmp"
	"slices"
	"time"
)

// Following carries the trail over from the record that this one replaces.
// The trail changes only if the record does, so it never causes a write.
func (r Record) Following(before Record, now time.Time) Record {
	if r.Phase == Idle || before.Phase == Idle || (r.Phase == Waiting && before.Recovery.Booted) {
		return r
	}
	if r.Trail.Waits, r.Trail.WaitsUntil = before.Trail.Waits, before.Trail.WaitsUntil; r.delay().Gate != before.delay().Gate {
		r.Trail.Waits, r.Trail.WaitsUntil = before.waits(now), now
	}
	return r
}

// LongestWait is the gate that has delayed the node most since it became due.
func (r Record) LongestWait(now time.Time) (longest GateTime) {
	for _, wait := range r.waits(now) {
		if wait.Seconds > longest.Seconds {
			longest = wait
		}
	}
	return longest
}

// delay leaves out what every turn waits for: pods that stop, the boot and the recovery.
func (r Record) delay() Block {
	switch {
	case r.Phase == Waiting:
		return cmp.Or(r.Blocked, Block{Gate: GateQueue})
	case r.Phase == Draining && r.Blocked.Cause != CauseStopping && r.Blocked.Gate != GateDelay:
		return r.Blocked
	}
	return Block{}
}

// waits has the present wait too, if it has lasted a second.
func (r Record) waits(now time.Time) []GateTime {
	cause, seconds := r.delay(), now.Sub(cmp.Or(r.Trail.WaitsUntil, r.Since)).Seconds()
	if !cause.Holds() || seconds < 1 {
		return r.Trail.Waits
	}
	waits := slices.Clone(r.Trail.Waits)
	i := slices.IndexFunc(waits, func(w GateTime) bool { return w.Gate == cause.Gate })
	if i < 0 {
		return append(waits, GateTime{cause.Gate, cause.Subject, seconds})
	}
	waits[i].Subject, waits[i].Seconds = cause.Subject, waits[i].Seconds+seconds
	return waits
}
