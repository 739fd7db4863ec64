package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
)

// change carries out an action that writes.
func (p *pass) change(ctx context.Context, step turn.Step) error {
	switch step.Action {
	case turn.Enqueue:
		return p.enqueue(ctx, step.Block)
	case turn.Dequeue:
		return p.editNode(ctx, (*node.Draft).Forget)
	case turn.Begin:
		return p.editNode(ctx, p.markTurn)
	case turn.Cordon:
		return p.cordon(ctx)
	case turn.RestartDrain:
		return p.editNode(ctx, func(d *node.Draft) { d.Record.Drain.Started, d.Record.Blocked = p.now, turn.Block{} })
	case turn.EndDrain:
		return p.endDrain(ctx, step.Block)
	case turn.RecordReboot:
		return p.recordReboot(ctx)
	case turn.AskReboot:
		return p.askReboot(ctx)
	case turn.NoteAsked:
		return p.editNode(ctx, func(d *node.Draft) { d.Record.Reboot.Asked = true })
	case turn.NoteBoot:
		return p.noteBoot(ctx)
	case turn.Uncordon:
		return p.uncordon(ctx)
	case turn.NoteBack:
		return p.noteBack(ctx)
	case turn.Finish:
		return p.finish(ctx)
	case turn.Fail:
		return p.fail(ctx, step.Block)
	case turn.RollBack:
		return p.rollBack(ctx, step)
	case turn.GiveBack:
		return p.giveBack(ctx)
	case turn.Release:
		return p.release(ctx)
	default:
		return fmt.Errorf("unknown action %q", step.Action)
	}
}

// markTurn writes the intent to cordon, with the marks that must come before the cordon.
func (p *pass) markTurn(d *node.Draft) {
	d.Record.Enter(turn.Cordoning, p.now)
	d.Record.Queue.Aside = false
	d.KeepFromAutoscalers()
	for _, label := range p.Config.Marks.PreRebootLabels {
		d.LabelUntilRollback(label.Key, label.Value)
	}
	if p.Config.Marks.AnnotateNodes {
		d.Annotate(p.now)
	}
}

func (p *pass) cordon(ctx context.Context) error {
	pods, err := p.Cluster.Pods(ctx, Fresh)
	if err != nil {
		return fmt.Errorf("listing the node's pods: %w", err)
	}
	// The record is on the Node by now, so a lock that is lost after this write is rebuilt with us in it.
	if err := p.confirmPlace(ctx, *p.record()); err != nil {
		return err
	}
	err = p.editNode(ctx, func(d *node.Draft) {
		d.Record.Enter(turn.Draining, p.now)
		d.Record.Drain.Started = p.now
		d.Record.Displaced = displacedWorkloads(pods, p.Config.Drain.PodSelector)
		d.Cordon()
		if p.Config.Marks.ExcludeFromLoadBalancers {
			d.LeaveLoadBalancers()
		}
	})
	if err == nil {
		p.tell(report.Cordoned, "cordoned the node, and draining it")
	}
	return err
}

// endDrain starts --reboot-delay. A cause is a failure that --force-reboot overrides.
func (p *pass) endDrain(ctx context.Context, cause turn.Block) error {
	if cause.Holds() {
		// A released pod would come back after the boot, with nothing to own it.
		if err := p.Cluster.UndoSurges(ctx); err != nil {
			return err
		}
	}
	err := p.editNode(ctx, func(d *node.Draft) {
		d.Record.Drain.Forced = cause.Reason
		if d.Record.Drain.Ended.IsZero() {
			d.Record.Drain.Ended = p.now
		}
	})
	if err == nil && cause.Holds() {
		p.tell(report.DrainForced, "going on because of --force-reboot, although "+cause.Reason)
	}
	return err
}

func (p *pass) fail(ctx context.Context, cause turn.Block) error {
	err := p.editNode(ctx, func(d *node.Draft) {
		d.Record.Enter(turn.Failed, p.now)
		d.Record.Blocked = cause
	})
	if err == nil {
		p.Reporter.Count(report.TurnFailed, nil)
		p.tell(report.NodeFailed, fmt.Sprintf("node %s has failed: %s", p.name(), cause.Reason))
	}
	return err
}

func (p *pass) rollBack(ctx context.Context, step turn.Step) error {
	return p.editNode(ctx, func(d *node.Draft) {
		d.Record.Enter(turn.RollingBack, p.now)
		d.Record.Blocked, d.Record.Deadline = step.Block, time.Time{}
		if step.Setback {
			d.Record.Queue.SetBack(p.now, step.Block)
		}
	})
}

func (p *pass) giveBack(ctx context.Context) error {
	if err := p.Cluster.UndoSurges(ctx); err != nil {
		return err
	}
	ended := *p.record()
	err := p.editNode(ctx, func(d *node.Draft) {
		d.GiveBack()
		if d.Record = d.Record.Requeued(p.now); d.Record.Queue.Aside {
			d.Record.Blocked = d.Record.Queue.Hold
		}
	})
	if err != nil {
		return err
	}
	p.queue.gaveBackAt = p.now
	p.Reporter.Count(report.TurnRolledBack, ended.Took)
	p.tell(report.RolledBack, "gave the node back without a reboot: "+ended.Blocked.Reason)
	return p.endTurn(ctx)
}

// endTurn frees the place of a node that has been given back.
func (p *pass) endTurn(ctx context.Context) error {
	p.findings, p.settled, p.told.warnings = turn.Findings{}, nil, nil
	return p.release(ctx)
}

func (p *pass) release(ctx context.Context) error {
	if _, holds := p.place(); !holds {
		return nil
	}
	return p.editLock(ctx, func(s *lock.State) { s.Release(p.name()) })
}
