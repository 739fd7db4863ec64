package turn

import "time"

// Refusal is a write that the API server has answered with no. That is no outage, so the turn makes the best of it.
type Refusal struct {
	Action  Action
	Block   Block
	RetryAt time.Time
}

// aroundRefusals replaces a step that was refused a moment ago. A turn that has not asked for its
// reboot is given up, so that others can go. Any other step waits for its next try, and the slot is kept.
func aroundRefusals(f Facts, step Step) Step {
	for {
		refusal, refused := f.refusalOf(step.Action)
		if !refused {
			return step
		}
		switch step.Action {
		case Begin:
			step = Step{Action: StepBack, Block: refusal.Block}
		case StepBack:
			step = do(Release)
		case Contend:
			return Step{Action: StandAside, Block: refusal.Block, Until: refusal.RetryAt}
		case StartHook, LabelForHook, EndHook, DropHook:
			if f.Record.Phase != Draining {
				return waitFor(refusal.Block, refusal.RetryAt)
			}
			fallthrough
		case Cordon, NoteGateClosed, NoteGateOpen, LeaveBalancers, EndDrain, RecordReboot, BeginHold:
			step = setBack(refusal.Block)
		default:
			return waitFor(refusal.Block, refusal.RetryAt)
		}
	}
}

// refusalOf counts a refused beginning against contending, which would only lead there again.
func (f Facts) refusalOf(action Action) (Refusal, bool) {
	for _, refusal := range f.Refusals {
		if f.Now.Before(refusal.RetryAt) && (refusal.Action == action || (action == Contend && refusal.Action == Begin)) {
			return refusal, true
		}
	}
	return Refusal{}, false
}

// Restores tells whether the action puts the node back into service, which is then done as far as it is allowed.
func (a Action) Restores() bool {
	return a == RollBack || a == Restore || a == Uncordon || a == UncordonForHooks || a == NoteBack || a == Finish
}
