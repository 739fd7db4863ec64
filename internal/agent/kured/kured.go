// Package kured decides what an agent takes over from kured, which may have been stopped in mid-turn.
package kured

import (
	"time"

	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
)

// Turn finds the entry of kured's lock that is this node's and still stands.
// An annotation that cannot be read names no node; the gate reports it.
func Turn(annotation, name string, state lock.State, now time.Time) (lock.KuredEntry, bool) {
	entries, _ := lock.ParseKured(annotation)
	for _, entry := range state.Unspent(entries, now) {
		if entry.Node == name {
			return entry, true
		}
	}
	return lock.KuredEntry{}, false
}

// HoldsUpQueue reports a kured that was stopped only after our start, which shows in what the head waits for.
func HoldsUpQueue(name string, state lock.State) bool {
	return state.Head.Blocked.Gate == turn.GateKuredLock && state.Head.Blocked.Subject == name
}
