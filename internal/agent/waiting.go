package agent

import (
	"context"
	"slices"

	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
)

// rest ends the pass of an idle node.
func (p *pass) rest(ctx context.Context) (progress, error) {
	marks := p.Config.Marks
	if marks.AnnotateNodes || marks.PreferNoScheduleTaint != "" {
		err := p.editNode(ctx, func(d *node.Draft) {
			d.InheritWaitingMarks(marks.PreferNoScheduleTaint, marks.AnnotateNodes)
			d.Forget()
		})
		if err != nil {
			return settled, err
		}
	}
	p.show(turn.Block{})
	return p.serveQueue(ctx)
}

func (p *pass) enqueue(ctx context.Context, own turn.Block) error {
	err := p.editNode(ctx, func(d *node.Draft) {
		d.Record = turn.Record{Phase: turn.Waiting, Since: p.now, Queue: turn.NewQueue(p.now)}
		d.InheritWaitingMarks(p.Config.Marks.PreferNoScheduleTaint, p.Config.Marks.AnnotateNodes)
		p.markWaiting(d, own)
	})
	if err != nil {
		return err
	}
	message := "the node needs a reboot"
	if !p.sentinel {
		message = "a reboot was requested"
	}
	cause := own
	if !cause.Holds() {
		cause = p.queueBlock()
	}
	if cause.Holds() {
		message += ", and waits: " + cause.Reason
	}
	p.told.event = cause
	p.tell(report.Waiting, message)
	return nil
}

// markWaiting shows on the Node whether it contends, and gives it kured's marks of a node that waits.
func (p *pass) markWaiting(d *node.Draft, own turn.Block) {
	if q := &d.Record.Queue; q.Aside != own.Holds() {
		q.Aside, d.Record.Blocked = own.Holds(), own
	}
	marks := p.Config.Marks
	inWindow := gate.Window(p.Config.Gates.Calendar, p.now).Open
	if marks.AnnotateNodes && inWindow {
		d.Annotate(p.now)
	}
	othersHold := slices.ContainsFunc(p.lock().Holders, func(h lock.Holder) bool { return h.Node != p.name() })
	switch {
	case marks.PreferNoScheduleTaint == "" || !inWindow || own.Gate == turn.GateExcluded || own.Gate == turn.GateRebootLoop:
		d.Untaint()
	case othersHold:
		d.Taint(marks.PreferNoScheduleTaint)
	}
}

// standAside ends the pass of a node that waits for a reason of its own.
func (p *pass) standAside(ctx context.Context, cause turn.Block) (progress, error) {
	if err := p.editNode(ctx, func(d *node.Draft) { p.markWaiting(d, cause) }); err != nil {
		return settled, err
	}
	if err := p.announce(ctx, cause); err != nil {
		return settled, err
	}
	return p.serveQueue(ctx)
}

// contend is the pass of a node that would go if the cluster let it.
func (p *pass) contend(ctx context.Context) (progress, error) {
	isNext := p.lock().Next.Node == p.name()
	err := p.editNode(ctx, func(d *node.Draft) {
		p.markWaiting(d, turn.Block{})
		if !isNext && p.hasLock() {
			d.Record.Blocked = turn.Block{}
		}
	})
	switch {
	case err != nil:
		return settled, err
	case !p.hasLock():
		return settled, p.announce(ctx, p.queueBlock())
	case slices.Contains(p.lock().Absent, p.name()):
		return again, p.editLock(ctx, func(s *lock.State) { s.Present(p.name()) })
	case isNext:
		return p.lead(ctx)
	case p.mayClaim(true):
		return again, p.editLock(ctx, func(s *lock.State) { s.Claim(p.name(), p.now, false) })
	}
	// The holder's name would make a new series and a new log line on every waiting node at every turn.
	cause := p.queueBlock()
	if cause.Gate == turn.GateLock || !cause.Holds() {
		cause = turn.Block{Gate: turn.GateQueue, Reason: "other nodes are ahead in the queue"}
	}
	p.show(cause)
	return settled, nil
}

// queueBlock is what stops every waiting node, as far as the lock shows it.
func (p *pass) queueBlock() turn.Block {
	if err := p.decoded.lockErr; err != nil {
		return turn.Block{Gate: turn.GateLock, Reason: err.Error()}
	}
	if room := gate.Room(p.gateCase(), nil); !room.Open {
		return room.Block
	}
	next := p.lock().Next
	if next.Blocked.Holds() || next.Node == "" || next.Node == p.name() || next.Watching {
		return next.Blocked
	}
	return turn.Block{Gate: turn.GateLock, Subject: next.Node, Reason: "node " + next.Node + " is next"}
}
