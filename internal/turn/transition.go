package turn

import (
	"cmp"
	"slices"
	"time"
)

// After is the record once the step has been taken. The cordon and the marks that go with it are package node's.
func (r Record) After(step Step, f Facts) Record {
	switch step.Action {
	case Enqueue:
		r = Record{Phase: Waiting, Since: f.Now, Queue: NewQueue(f.Now)}
		r.StandAside(step.Block)
	case Dequeue:
		r = Record{Phase: Idle}
	case Begin:
		r.enter(Cordoning, f.Now)
		r.Queue.Aside = false
	case Cordon:
		r.enter(Draining, f.Now)
		r.Drain.Started, r.Displaced = f.Now, f.Inventory.Displaced
	case NoteQuorumShort:
		r.Drain.QuorumShortSince = f.Now
	case RestartDrain:
		r.Drain.Started, r.Drain.QuorumShortSince, r.Blocked = f.Now, time.Time{}, Block{}
	case EndDrain:
		r.Drain.Forced, r.Drain.Ended = step.Block.Reason, cmp.Or(r.Drain.Ended, f.Now)
	case RecordReboot:
		r.enter(Rebooting, f.Now)
		r.Deadline = f.Now.Add(f.Settings.RebootTimeout)
		r.Reboot = Reboot{From: f.Boot, Heartbeat: f.Heartbeat, Daemons: f.Inventory.Daemons, Request: f.Request}
	case NoteAsked:
		r.Reboot.Asked = true
	case NoteBoot:
		r.enter(Recovering, f.Now)
		r.Recovery, r.Deadline = Recovery{Booted: true, StillDue: f.Sentinel}, f.Now.Add(f.Settings.RecoveryTimeout)
	case Uncordon:
		r.Recovery.Uncordoned = true
	case NoteBack:
		r.enter(Recovering, f.Now)
		r.Recovery.Back, r.Deadline, r.Blocked = f.Now, time.Time{}, Block{}
	case Finish:
		r = r.finished(f)
	case Fail:
		r.enter(Failed, f.Now)
		r.Blocked = step.Block
	case RollBack:
		r.enter(RollingBack, f.Now)
		r.Blocked, r.Deadline = step.Block, time.Time{}
		if step.Setback {
			r.Queue.SetBack(f.Now, step.Block)
		}
	case Restore:
		r = r.requeued(f.Now, r.Queue)
	}
	return r
}

func (r Record) finished(f Facts) Record {
	if r.Recovery.StillDue && f.Sentinel {
		return r.requeued(f.Now, LoopQueue(f.Now, f.Settings.LoopBackoff))
	}
	return Record{Phase: Idle}
}

// requeued is the record of a node that waits again. Only its waiting marks carry over.
func (r Record) requeued(now time.Time, queue Queue) Record {
	waiting := Record{Phase: Waiting, Since: now, Queue: queue, Taint: r.Taint, Annotated: r.Annotated, original: r.original}
	if queue.Aside {
		waiting.Blocked = queue.Hold
	}
	return waiting
}

// StandAside shows whether a waiting node is stopped for a reason of its own. It is not for an empty cause.
func (r *Record) StandAside(cause Block) {
	if r.Queue.Aside != cause.Holds() {
		r.Queue.Aside, r.Blocked = cause.Holds(), cause
	}
}

// GiveWay lets others pass for a while. The node keeps its seniority.
func (r *Record) GiveWay(now time.Time, cause Block) {
	r.Queue.hold(now.Add(doubled(firstGiveWay, r.Queue.GaveWay, longestGiveWay)), cause)
	r.Queue.GaveWay++
	r.Blocked = cause
}

// Inherit takes over a turn that kured began. If the sentinel is gone, only the recovery is left of it.
func (r Record) Inherit(f Facts, wasCordoned bool) Record {
	r.Inherited, r.Queue = true, NewQueue(f.Now)
	if f.Cordoned {
		r.Unschedulable = &wasCordoned
	}
	if f.Sentinel {
		return r.After(do(Begin), f)
	}
	return r.After(do(NoteBoot), f)
}

// Spans is the time that each phase has taken, the present one included.
func (r Record) Spans(now time.Time) []Span {
	if r.Phase == Idle {
		return r.Took
	}
	return append(slices.Clip(r.Took), Span{r.Phase, max(0, now.Sub(r.Since).Seconds())})
}

func (r *Record) enter(phase Phase, now time.Time) {
	if r.Phase != phase {
		r.Took, r.Phase, r.Since, r.Blocked = r.Spans(now), phase, now, Block{}
	}
}
