package agent

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/turn"
)

const (
	// A block is logged and written to the API once it has lasted, so that a quick turn has none to tell.
	blockSettles = time.Second
	// blockRewrite is the least time between two reasons of one gate, as when pods leave one by one.
	blockRewrite = 3 * time.Second
	// outageRepeat paces the log while the API server fails, since each error may read differently.
	outageRepeat = time.Minute
)

// told is what people have been told, so that nothing is said twice.
type told struct {
	gate                           turn.Gate
	gateSince, loggedAt, writtenAt time.Time
	logged, event                  turn.Block
	warnings                       []string
}

// show puts the node's state into the metrics, and a new block into the log. It costs no request.
func (p *pass) show(cause turn.Block) {
	if cause.Gate != p.told.gate {
		p.told.gate, p.told.gateSince = cause.Gate, p.now
	}
	p.logBlock(cause)
	record, state := p.record(), p.lock()
	snapshot := report.Snapshot{
		Sentinel: p.sentinel, Phase: record.Phase, Since: record.Since, DueSince: record.Queue.DueSince, Block: cause,
		Loops:  record.Phase == turn.Waiting && record.Queue.Hold.Gate == turn.GateRebootLoop && p.now.Before(record.Queue.HoldUntil),
		Halted: !gate.Halt(*state, p.Config.MaxFailedNodes).Open, HasNode: p.self() != nil,
	}
	if p.Config.DryRun && p.rehearsal.due {
		snapshot.Phase, snapshot.Since, snapshot.DueSince = turn.Waiting, p.rehearsal.since, p.rehearsal.since
	}
	for _, h := range state.Failed() {
		snapshot.FailedNodes = append(snapshot.FailedNodes, h.Node)
	}
	if state.Pause.ActiveAt(p.now) {
		snapshot.PausedSince = state.Pause.Since
	}
	p.Reporter.Show(snapshot)
}

// dueAt is when a block has lasted long enough to replace the one that was last told at that time.
func (p *pass) dueAt(cause, last turn.Block, lastAt time.Time) time.Time {
	switch {
	case cause.Gate != last.Gate:
		return p.told.gateSince.Add(blockSettles)
	case cause.Gate == turn.GateAPI:
		return lastAt.Add(outageRepeat)
	default:
		return lastAt.Add(blockRewrite)
	}
}

func (p *pass) logBlock(cause turn.Block) {
	if !cause.Holds() {
		p.told.logged = cause
	}
	if cause == p.told.logged || !p.isDue(p.dueAt(cause, p.told.logged, p.told.loggedAt)) {
		return
	}
	p.told.logged, p.told.loggedAt = cause, p.now
	entry := p.Log.WithField("gate", string(cause.Gate))
	line := "waiting: " + strings.TrimPrefix(cause.Reason, "waiting ")
	if cause.Gate == turn.GateAPI || cause.Gate == turn.GateIdentity {
		entry.Warn(line)
	} else {
		entry.Info(line)
	}
}

// announce is show, and for a block that lasts also the record on the Node and an Event.
func (p *pass) announce(ctx context.Context, cause turn.Block) error {
	p.show(cause)
	if written := p.record().Blocked; written != cause {
		if !p.isDue(p.dueAt(cause, written, p.told.writtenAt)) {
			return nil
		}
		if err := p.editNode(ctx, func(d *node.Draft) { d.Record.Blocked = cause }); err != nil {
			return err
		}
		p.told.writtenAt = p.now
	}
	// These have had an Event of their own.
	if cause.Gate != turn.GateBackoff && cause.Gate != turn.GateRebootLoop && p.record().Phase != turn.Failed {
		p.eventOnce(cause)
	}
	return nil
}

func (p *pass) eventOnce(cause turn.Block) {
	if p.told.event != cause {
		p.told.event = cause
		p.Reporter.Tell(report.Event{Node: p.name(), UID: p.self().UID, Reason: report.Blocked, Message: cause.Reason})
	}
}

// handsOff ends the pass of an agent whose host may not be this Node's. It changes nothing.
func (p *pass) handsOff(cause turn.Block) error {
	p.show(cause)
	if !p.Config.DryRun && p.isDue(p.told.gateSince.Add(blockSettles)) {
		p.eventOnce(cause)
	}
	return nil
}

func (p *pass) tell(reason report.Reason, message string) {
	p.tellAbout(p.name(), p.self().UID, reason, message)
}

func (p *pass) tellAbout(name string, uid types.UID, reason report.Reason, message string) {
	if entry := p.Log.WithField("event", string(reason)); reason.IsWarning() {
		entry.Warn(message)
	} else {
		entry.Info(message)
	}
	p.Reporter.Tell(report.Event{Node: name, UID: uid, Reason: reason, Message: message})
}

func (p *pass) warnOnce(warning string) {
	if slices.Contains(p.told.warnings, warning) {
		return
	}
	p.told.warnings = append(p.told.warnings, warning)
	if p.Config.DryRun {
		p.Log.Warn(warning)
	} else {
		p.tell(report.QuorumWaived, warning)
	}
}
