package agent

import (
	"cmp"

	"github.com/noderota/noderota/internal/cli/config"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/turn"
)

// advance makes the step's whole change to the Node: what it undoes, the record, and what it sets.
func advance(d *node.Draft, step turn.Step, f turn.Facts, v *view) {
	marks := v.config.Marks
	switch step.Action {
	case turn.Uncordon, turn.NoteBack:
		markBack(d, step, marks)
	case turn.Finish, turn.Restore:
		d.Restore()
	case turn.UncordonForHooks, turn.UncordonBlocked:
		d.Uncordon()
	case turn.RollBack, turn.EndHook, turn.DropHook:
		d.Undo(turn.UntilHookEnds)
	}
	d.Become(d.Record.After(step, f))
	d.Notes = d.Notes.After(step, f)
	d.Notes.Lock = f.Settings.Lock
	switch step.Action {
	case turn.Enqueue:
		d.InheritWaitingMarks(marks.PreferNoScheduleTaint, marks.AnnotateNodes)
		if markWaiting(d, step.Block, v) && len(f.Refusals) == 0 {
			d.Taint(marks.PreferNoScheduleTaint)
		}
	case turn.Revive:
		d.InheritWaitingMarks(marks.PreferNoScheduleTaint, marks.AnnotateNodes)
	case turn.Begin:
		markTurn(d, v)
	case turn.Cordon:
		if d.Cordon(); v.config.Gates.LeavesBalancers && d.Record.Balancers.Order != turn.DrainThenLeave {
			d.LeaveLoadBalancers()
		}
	case turn.LeaveBalancers:
		d.LeaveLoadBalancers()
	case turn.NoteBoot, turn.EndHold:
		d.AnswerRequest()
	case turn.LabelForHook:
		d.LabelForHook(step.Hook.Label)
	case turn.CordonBlocked:
		d.Cordon()
	}
}

// markBack puts the node into service. One that is not healthy yet is to get only the pods that have no other node.
func markBack(d *node.Draft, step turn.Step, marks config.Marks) {
	if !d.Record.Recovery.Uncordoned {
		d.Uncordon()
		for _, label := range marks.PostRebootLabels {
			d.Label(label.Key, label.Value)
		}
	}
	if d.Untaint(); step.Block.Holds() {
		d.Taint(node.RecoveringTaint)
	}
}

// markTurn sets the marks that must come before the cordon.
func markTurn(d *node.Draft, v *view) {
	d.KeepFromAutoscalers()
	for _, label := range v.config.Marks.PreRebootLabels {
		d.LabelUntilRollback(label.Key, label.Value)
	}
	if v.config.Marks.AnnotateNodes {
		d.Annotate(v.now)
	}
}

// markWaiting shows whether the node contends, and gives it kured's marks of a node that waits.
// It leaves the setting of the taint to the caller, and tells whether that is due.
func markWaiting(d *node.Draft, own turn.Block, v *view) (wantsTaint bool) {
	d.Record.StandAside(own)
	if own.IsBlockingPod() {
		d.Record.Queue.PodsBlockSince = cmp.Or(d.Record.Queue.PodsBlockSince, v.now)
	}
	marks := v.config.Marks
	_, closed := v.config.Gates.Calendar.Closed(v.now)
	closed = closed && !v.summary.Urgent || own.Gate == turn.GateWindow
	if marks.AnnotateNodes && !closed {
		d.Annotate(v.now)
	}
	if marks.PreferNoScheduleTaint == "" || closed || own.Gate == turn.GateExcluded || own.Gate == turn.GateRebootLoop {
		d.Untaint()
		return false
	}
	return own.IsBlockingPod() || v.lock.IsInUseBeside(v.name())
}

// markIdle removes the marks that kured left on a node that no longer waits.
func markIdle(d *node.Draft, v *view) {
	d.InheritWaitingMarks(v.config.Marks.PreferNoScheduleTaint, v.config.Marks.AnnotateNodes)
	d.Forget()
}

func markInherited(d *node.Draft, v *view) {
	d.InheritWaitingMarks(v.config.Marks.PreferNoScheduleTaint, v.config.Marks.AnnotateNodes)
	if d.Record.Phase == turn.Cordoning {
		markTurn(d, v)
	}
}
