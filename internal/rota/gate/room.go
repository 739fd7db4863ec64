package gate

import (
	"context"
	"fmt"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

// Pause is the gate of `noderota pause`.
func Pause(pause lock.Pause, now time.Time) Verdict {
	if !pause.ActiveAt(now) {
		return open()
	}
	reason := "the roll is paused"
	if pause.By != "" {
		reason += " by " + pause.By
	}
	if !pause.Until.IsZero() {
		reason += " until " + moment.Stamp(pause.Until)
	}
	verdict := closed(Everyone, turn.GatePause, "", reason+": "+pause.Reason)
	verdict.RecheckAt = pause.Until
	return verdict
}

// Halt is closed while more nodes have failed than --max-failed-nodes allows.
func Halt(state lock.State, maxFailed int) Verdict {
	failed := state.Failed()
	if len(failed) <= maxFailed {
		return open()
	}
	names := make([]string, len(failed))
	for i, h := range failed {
		names[i] = fmt.Sprintf("%s (%s)", h.Node, h.Failure)
	}
	const format = "the roll is halted by failed node %s; repair it, delete it, or run `noderota unlock %s`"
	return closed(Everyone, turn.GateFailedNodes, failed[0].Node, fmt.Sprintf(format, phrase.List(names), failed[0].Node))
}

// Room tells whether the lock has a place for the node.
// A node whose record says that it is out takes a place even if the lock has lost it.
func Room(c Case, nodes []node.Summary) Verdict {
	if verdict := Pause(c.Lock.Pause, c.Now).and(Halt(c.Lock, c.Settings.MaxFailedNodes)); !verdict.Open {
		return verdict
	}
	var busy []string
	failed := len(c.Lock.Failed())
	for _, h := range c.Lock.Holders {
		if h.Node == c.Self.Name || h.Failure != "" {
			continue
		}
		busy = append(busy, h.Node)
		// It takes a while to write a holder off. No node may slip out meanwhile.
		if trouble := h.Trouble(c.Now); trouble != "" && h.Kind == lock.Reboot {
			if failed++; failed > c.Settings.MaxFailedNodes {
				return closed(Everyone, turn.GateLock, h.Node, "node "+h.Node+" holds the lock and is overdue: "+trouble)
			}
		}
	}
	for _, n := range nodes {
		if n.Name != c.Self.Name && n.IsOut() && !c.Lock.Holds(n.Name) {
			busy = append(busy, n.Name)
		}
	}
	if len(busy) < c.Settings.Concurrency || len(busy) == 0 {
		return open()
	}
	return closed(Everyone, turn.GateLock, busy[0], "the lock is held by "+phrase.List(busy))
}

// Kured is closed while kured's lock has a live entry, whatever the concurrency.
func Kured(ctx context.Context, c Case, sources Sources) Verdict {
	place := c.Settings.Kured
	where := fmt.Sprintf("kured's lock (annotation %s on DaemonSet %s/%s)", place.Annotation, place.Namespace, place.Name)
	stored, err := sources.KuredLock(ctx)
	if err != nil {
		return Unreadable(turn.GateKuredLock, where, err)
	}
	entries, err := lock.ParseKured(stored)
	if err != nil {
		return Unreadable(turn.GateKuredLock, where, err)
	}
	var names []string
	var expiry time.Time
	for _, entry := range c.Lock.Unspent(entries, c.Now) {
		names, expiry = append(names, entry.Node), moment.Sooner(expiry, entry.Expiry())
	}
	if len(names) == 0 {
		return open()
	}
	verdict := closed(Everyone, turn.GateKuredLock, names[0], where+" is held by "+phrase.List(names))
	verdict.RecheckAt = expiry
	return verdict
}
