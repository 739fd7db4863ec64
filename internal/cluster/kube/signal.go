package kube

// Signal wakes one loop. Calls that come while the loop is busy count as one.
type Signal chan struct{}

// NewSignal returns a Signal that has not been raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks, so it can be a mirror's changed function.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
