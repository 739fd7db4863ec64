package agent

import (
	"time"

	"github.com/noderota/noderota/internal/support/moment"
)

// tick is the precision of the times that an agent stores and compares.
const tick = time.Millisecond

// alarm gathers when the agent must reconcile again although nothing has changed.
type alarm struct {
	// now is the time of the present step.
	now time.Time
	at  time.Time
}

// set ignores a time that is zero or has passed.
func (a *alarm) set(t time.Time) {
	if t.After(a.now) {
		a.at = moment.Sooner(a.at, t.Add(tick-1).Truncate(tick))
	}
}

func (a *alarm) setIn(delay time.Duration) { a.set(a.now.Add(delay)) }

// setEvenIfPast is for a time that comes from a later reading of the clock.
func (a *alarm) setEvenIfPast(t time.Time) { a.at = moment.Sooner(a.at, t) }
