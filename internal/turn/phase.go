// Package turn holds the states of a node's turn and the pure functions that pick the next step and apply it.
package turn

// Phase is the state of a node.
type Phase string

// The phases, in the order of a turn.
const (
	Idle        Phase = "idle"
	Waiting     Phase = "waiting"
	Cordoning   Phase = "cordoning"
	Draining    Phase = "draining"
	Held        Phase = "held"
	Rebooting   Phase = "rebooting"
	Recovering  Phase = "recovering"
	RollingBack Phase = "rolling-back"
	Failed      Phase = "failed"
)

// Phases lists every phase.
func Phases() []Phase {
	return []Phase{Idle, Waiting, Cordoning, Draining, Held, Rebooting, Recovering, RollingBack, Failed}
}

// IsOut tells whether a node in this phase needs a lock slot.
func (p Phase) IsOut() bool { return p != Idle && p != Waiting }
