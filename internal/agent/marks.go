package agent

import (
	"slices"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
)

// advance makes the step's whole change to the Node: what it undoes, the record, and what it sets.
func advance(d *node.Draft, step turn.Step, f turn.Facts, v *view) {
	marks := v.config.Marks
	switch step.Action {
	case turn.Uncordon:
		d.Uncordon()
		d.Untaint()
	case turn.Finish, turn.Restore:
		d.Restore()
	}
	d.Become(d.Record.After(step, f))
	switch step.Action {
	case turn.Enqueue:
		d.InheritWaitingMarks(marks.PreferNoScheduleTaint, marks.AnnotateNodes)
		markWaiting(d, step.Block, v)
	case turn.Begin:
		markTurn(d, v)
	case turn.Cordon:
		if d.Cordon(); marks.ExcludeFromLoadBalancers {
			d.LeaveLoadBalancers()
		}
	case turn.NoteBoot:
		d.AnswerRequest()
	case turn.Uncordon:
		for _, label := range marks.PostRebootLabels {
			d.Label(label.Key, label.Value)
		}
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
func markWaiting(d *node.Draft, own turn.Block, v *view) {
	d.Record.StandAside(own)
	marks := v.config.Marks
	_, closed := v.config.Gates.Calendar.Closed(v.now)
	if marks.AnnotateNodes && !closed {
		d.Annotate(v.now)
	}
	othersHold := slices.ContainsFunc(v.lock.Holders, func(h lock.Holder) bool { return h.Node != v.name() })
	switch {
	case marks.PreferNoScheduleTaint == "" || closed || own.Gate == turn.GateExcluded || own.Gate == turn.GateRebootLoop:
		d.Untaint()
	case othersHold:
		d.Taint(marks.PreferNoScheduleTaint)
	}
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
