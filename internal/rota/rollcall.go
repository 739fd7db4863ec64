package rota

import (
	"slices"

	"github.com/noderota/noderota/internal/rota/lock"
)

// mostCalled bounds the writes with which the live ones answer.
const mostCalled = 32

// callRoll follows a head that went silent. Agents seldom go alone, and each would cost the queue a lapse of its own.
// So the next nodes are all listed as absent, and those that are there strike themselves off.
func callRoll(f Facts) (step Step, needed bool) {
	if !f.Lock.Head.Doubts {
		return Step{}, false
	}
	var called []string
	for n := range Queue(f.Lock, f.Nodes, f.Policy) {
		if name := n.QueueName(); name != f.queueName() {
			if called = append(called, name); len(called) == mostCalled {
				break
			}
		}
	}
	return f.write(CallRoll, func(s *lock.State) { s.Call(called, f.Now) }), true
}

// answer has the called nodes write one after the other.
func answer(f Facts) (step Step, needed bool) {
	name := f.queueName()
	if !slices.Contains(f.Lock.Absent, name) {
		return Step{}, false
	}
	if at := f.Memory.calledAt.Add(Stagger(f.Spread, min(len(f.Lock.Absent), mostCalled))); f.Now.Before(at) && !f.isHead() {
		return Step{Action: Wait, Block: f.behindOthers(), WakeAt: at}, true
	}
	return f.write(Answer, func(s *lock.State) { s.Present(name) }), true
}
