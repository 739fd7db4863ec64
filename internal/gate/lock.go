package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/noderota/noderota/internal/demand"
	"github.com/noderota/noderota/internal/state/lock"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

func isNotPaused(c Case) Verdict {
	pause, paused := c.Lock.PauseOf(c.Policy, c.Now)
	if !paused {
		return open()
	}
	reason := "the roll is paused"
	if pause.Pool != "" {
		reason = "pool " + pause.Pool + " is paused"
	}
	if pause.By != "" {
		reason += " by " + pause.By
	}
	if !pause.Until.IsZero() {
		reason += " until " + moment.Stamp(pause.Until)
	}
	return closed(pause.Flags(), reason+": "+pause.Reason).until(pause.Until)
}

// failedNodes leaves out those that a retirement is removing, since that is one way to end a halt.
// Nor do any stop the cure of a failed node, which puts no healthy one at risk.
func (c Case) failedNodes() []lock.Holder {
	if c.curesFailure() {
		return nil
	}
	return slices.DeleteFunc(c.Lock.Failed(), func(h lock.Holder) bool { return c.RetiresToo(h.Node) })
}

func (c Case) curesFailure() bool { return c.Self.Health.Failed && c.Work != demand.Retirement }

// RetiresToo tells whether the case is a retirement, and that node is being retired as well.
func (c Case) RetiresToo(name string) bool {
	if c.Work != demand.Retirement {
		return false
	}
	n, _ := c.Node(name)
	return n.Retiring
}

func fewNodesHaveFailed(c Case) Verdict {
	if c.curesFailure() && c.Self.Phase == turn.Failed {
		return fewNodesAreCured(c)
	}
	failed := c.failedNodes()
	if len(failed) <= c.Policy.MaxFailedNodes && !slices.ContainsFunc(failed, func(h lock.Holder) bool { return h.Canary }) {
		return open()
	}
	names := make([]string, len(failed))
	for i, h := range failed {
		names[i] = fmt.Sprintf("%s (%s)", h.Node, h.Failure)
	}
	const format = "the roll is halted by failed node %s; repair it, delete it, or run `noderota unlock %s`"
	return closed(failed[0].Node, fmt.Sprintf(format, phrase.List(names), failed[0].Node))
}

// fewNodesAreCured keeps failed nodes to the limit too, since they may still run pods.
func fewNodesAreCured(c Case) Verdict {
	others := slices.DeleteFunc(slices.Clone(c.Lock.Holders), func(h lock.Holder) bool {
		return !h.Cures || h.Node == c.Self.Name || h.Pool != c.Policy.Pool || c.Now.After(cmp.Or(h.OverdueAt(), c.Now))
	})
	if len(others) < max(1, c.Policy.Concurrency.Of(0)) {
		return open()
	}
	return closed(others[0].Node, "failed node "+others[0].Node+" has its reboot or hold first")
}

// kuredIsGone keeps two programs from rebooting one node, since kured does not see our lock.
func kuredIsGone(c Case) Verdict {
	if found, _ := c.Kured(); found.Pods != nil && c.Self.Name != "" && found.Pods.Admits(c.Self.Site) {
		name := "daemonset/" + c.Policy.Kured.Namespace + "/" + c.Policy.Kured.Name
		return closed(name, "kured's pods ("+name+") still run on this node, and would reboot it too").lasting(true)
	}
	return open()
}

// kuredHoldsNoLock takes no account of the concurrency.
func kuredHoldsNoLock(c Case) Verdict {
	kured := c.Policy.Kured
	where := "kured's lock (annotation " + kured.Annotation + " on DaemonSet " + kured.Namespace + "/" + kured.Name + ")"
	found, err := c.Kured()
	if err != nil {
		return unreadable(where, err)
	}
	entries, err := lock.ParseKured(found.Lock)
	if err != nil {
		return unreadable(where, err)
	}
	var names []string
	var expiry time.Time
	for _, entry := range c.Lock.Unspent(entries, c.Now) {
		names, expiry = append(names, entry.Node), moment.Sooner(expiry, entry.Expiry())
	}
	if len(names) == 0 {
		return open()
	}
	return closed(names[0], where+" is held by "+phrase.List(names)).until(expiry)
}
