package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
)

// flushTimeout is how long a slow notification service can hold up a reboot.
const flushTimeout = 10 * time.Second

// writer carries out the steps of a turn that change the Node, the lock or the host.
type writer struct {
	parts    *Parts
	store    *store
	narrator *narrator
	queue    *queue
	cordons  *blockedCordons
	rebooter *rebooter

	refusals refusals
	// waits says that this process has put the node into the queue, and not taken it out.
	waits, adopted bool
	enqueues       backOff
}

// write takes a refusal as an answer, which the next step acts on.
func (w *writer) write(ctx context.Context, step turn.Step, f turn.Facts) error {
	err := w.try(ctx, step, f)
	refusal, is := errors.AsType[refused](err)
	if !is {
		if err == nil {
			w.refusals = slices.DeleteFunc(w.refusals, func(r turn.Refusal) bool { return r.Action == step.Action })
		}
		return err
	}
	w.refusals.note(step.Action, refusal.Block, w.store.now)
	w.narrator.warnOnce(report.WriteRefused, refusal.Reason)
	if step.Action.Restores() && w.store.record.Phase.IsOut() {
		return salvage(ctx, w.store, step, f)
	}
	return nil
}

func (w *writer) try(ctx context.Context, step turn.Step, f turn.Facts) error {
	switch step.Action {
	case turn.Release:
		return w.store.releaseSlot(ctx)
	case turn.AskReboot:
		return w.rebooter.ask(ctx)
	case turn.ListCordon:
		return w.cordons.list(ctx)
	case turn.UnlistCordon:
		return w.cordons.unlist(ctx)
	case turn.Enqueue:
		if err := w.paceEnqueue(); err != nil {
			return err
		}
	}
	if err := w.beforeNode(ctx, step, f); err != nil {
		return err
	}
	if err := w.narrator.chronicler.writeStep(ctx, step, f, func(d *node.Draft) { advance(d, step, f, &w.store.view) }); err != nil {
		return err
	}
	w.waits = w.store.record.Phase == turn.Waiting
	w.adopted = w.adopted || step.Action == turn.Adopt
	w.narrator.tellOfStep(step, f.Record)
	return w.afterNode(ctx, step)
}

// paceEnqueue lets a record be removed by hand now and then, but does not fight a controller over it.
func (w *writer) paceEnqueue() error {
	now := w.store.now
	if !w.waits {
		return nil
	}
	if now.Before(w.enqueues.until) {
		return refused{turn.Block{Gate: turn.GateRefused, Subject: "Node " + w.store.name(), Reason: "something keeps removing the annotation " + node.TurnAnnotation}}
	}
	w.enqueues.strike(now)
	return nil
}

// beforeNode does what must have been done once the Node shows the step.
func (w *writer) beforeNode(ctx context.Context, step turn.Step, f turn.Facts) error {
	switch step.Action {
	case turn.Cordon:
		// The record is on the Node by now, so a lock that is lost after this write is rebuilt with us in it.
		return w.store.confirmSlot(ctx, f.Record)
	case turn.BeginHold:
		// The host may be switched off as soon as the Node says held, and the slot must not run out then.
		return w.store.editLock(ctx, func(state *lock.State) { rota.BeginHold(state, w.store.slotFor(f.Record.After(step, f))) })
	case turn.RecordReboot:
		// The deadline goes into the lock too, since others must act on it while this agent is down.
		record := f.Record.After(step, f)
		if err := w.store.confirmSlot(ctx, record); err != nil {
			return err
		}
		w.rebooter.expect(record)
	case turn.EndDrain:
		// After a forced reboot a released pod would come back, with nothing to own it.
		if step.Block.Holds() {
			return w.undoSurges(ctx)
		}
	case turn.Restore, turn.UncordonForHooks:
		return w.undoSurges(ctx)
	}
	return nil
}

func (w *writer) undoSurges(ctx context.Context) error {
	if err := w.parts.Cluster.UndoSurges(ctx); err != nil {
		return failedWrite("a pod in mid-surge", err)
	}
	return nil
}

func (w *writer) afterNode(ctx context.Context, step turn.Step) error {
	switch step.Action {
	case turn.RecordReboot:
		ctx, cancel := context.WithTimeout(ctx, flushTimeout)
		defer cancel()
		w.parts.Reporter.Flush(ctx)
	case turn.Restore:
		w.queue.memory.RolledBackAt = w.store.now
		return w.store.releaseSlot(ctx)
	case turn.Finish:
		return w.store.releaseSlot(ctx)
	case turn.Cordon:
		if w.store.lock.ListsCordon(w.store.self.UID) {
			return w.cordons.unlist(ctx)
		}
	}
	return nil
}
