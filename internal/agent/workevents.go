package agent

import (
	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/turn"
)

// tellOfWork is tellOfStep for holds, hooks and --cordon-blocked.
func (n *narrator) tellOfWork(step turn.Step, before turn.Record) {
	switch record := n.store.record; step.Action {
	case turn.BeginHold:
		n.tell(report.Held, "the node is drained, and held"+record.Hold.Describe())
	case turn.EndHold:
		n.tell(report.Released, "the hold"+before.Hold.Describe()+" was released")
	case turn.StartHook:
		n.parts.Log.Info("starting " + step.Hook.Name)
	case turn.EndHook:
		if step.Block.Holds() {
			n.tell(report.HookFailed, step.Block.Reason)
		} else {
			n.tell(report.HookPassed, step.Hook.Name+" has passed")
		}
	case turn.RollBack:
		if step.Block.Cause == turn.CauseHookFailed {
			n.tell(report.HookFailed, step.Block.Reason)
		}
	case turn.CordonBlocked:
		n.tell(report.Cordoned, "cordoned the node, so that no more blocking pods start on it (--cordon-blocked); nothing is evicted yet")
	case turn.UncordonBlocked:
		n.tell(report.Uncordoned, "the node is no longer cordoned for --cordon-blocked"+because(step.Block.Reason))
	}
}
