package agent

import (
	"context"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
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
	rebooter *rebooter
}

func (w *writer) write(ctx context.Context, step turn.Step, f turn.Facts) error {
	switch step.Action {
	case turn.Release:
		return w.store.releaseSlot(ctx)
	case turn.AskReboot:
		return w.rebooter.ask(ctx)
	}
	if err := w.beforeNode(ctx, step, f); err != nil {
		return err
	}
	if err := w.store.editNode(ctx, func(d *node.Draft) { advance(d, step, f, &w.store.view) }); err != nil {
		return err
	}
	w.narrator.tellOfStep(step, f.Record)
	return w.afterNode(ctx, step)
}

// beforeNode does what must have been done once the Node shows the step.
func (w *writer) beforeNode(ctx context.Context, step turn.Step, f turn.Facts) error {
	switch step.Action {
	case turn.Cordon:
		// The record is on the Node by now, so a lock that is lost after this write is rebuilt with us in it.
		return w.store.confirmSlot(ctx, f.Record)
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
			return w.parts.Cluster.UndoSurges(ctx)
		}
	case turn.Restore:
		return w.parts.Cluster.UndoSurges(ctx)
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
	}
	return nil
}
