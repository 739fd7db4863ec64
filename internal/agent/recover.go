package agent

import (
	"context"
	"time"

	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/turn"
)

func (p *pass) noteBoot(ctx context.Context) error {
	return p.editNode(ctx, func(d *node.Draft) {
		d.Record.Enter(turn.Recovering, p.now)
		d.Record.Recovery = turn.Recovery{Booted: true, StillDue: p.sentinel}
		d.Record.Deadline = p.now.Add(p.Config.RecoveryTimeout)
		d.AnswerRequest()
	})
}

func (p *pass) uncordon(ctx context.Context) error {
	err := p.editNode(ctx, func(d *node.Draft) {
		d.Uncordon()
		d.Untaint()
		d.Record.Recovery.Uncordoned = true
		for _, label := range p.Config.Marks.PostRebootLabels {
			d.Label(label.Key, label.Value)
		}
	})
	if err != nil {
		return err
	}
	message := "the node is Ready on its new boot"
	if !p.sawReboot() {
		message = "finishing the turn that kured began"
	}
	if p.self().Spec.Unschedulable {
		p.tell(report.Uncordoned, message+"; it keeps the cordon that others gave it")
	} else {
		p.tell(report.Uncordoned, message+"; uncordoned it")
	}
	return nil
}

// sawReboot is false for a turn of kured's that had nothing left but the uncordon.
func (p *pass) sawReboot() bool { return p.record().Reboot.From != turn.Boot{} }

func (p *pass) noteBack(ctx context.Context) error {
	err := p.editNode(ctx, func(d *node.Draft) {
		d.Record.Enter(turn.Recovering, p.now)
		d.Record.Recovery.Back, d.Record.Deadline, d.Record.Blocked = p.now, time.Time{}, turn.Block{}
	})
	if err == nil && p.sawReboot() {
		p.tell(report.Recovered, "the node has rebooted, and its DaemonSets are ready")
	}
	return err
}

func (p *pass) finish(ctx context.Context) error {
	ended, rebooted := *p.record(), p.sawReboot()
	ended.Enter(turn.Idle, p.now)
	loops := ended.Recovery.StillDue && p.sentinel
	err := p.editNode(ctx, func(d *node.Draft) {
		d.GiveBack()
		if !loops {
			d.Forget()
			return
		}
		d.Record = d.Record.Requeued(p.now)
		d.Record.Queue = turn.LoopQueue(p.now, p.Config.RebootLoopBackoff)
		d.Record.Blocked = d.Record.Queue.Hold
	})
	if err != nil {
		return err
	}
	if rebooted {
		p.Reporter.Count(report.TurnRebooted, ended.Took)
	}
	p.tell(report.TurnFinished, "the turn is over")
	if loops {
		p.tell(report.RebootLoop, p.record().Blocked.Reason)
	}
	return p.endTurn(ctx)
}
