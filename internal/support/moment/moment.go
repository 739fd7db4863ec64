// Package moment has the conventions for times that all packages share.
package moment

import "time"

// Sooner is the earlier of two times, where zero is never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// Stamp is how a message or an annotation names a moment.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Later is the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// HasCome tells whether a time has been reached, where zero is never.
func HasCome(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }
