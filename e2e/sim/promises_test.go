package sim

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/state/lock"
	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/turn"
)

// checkReboot is promise 1.
func (w *world) checkReboot(m *machine) {
	pods := w.podsWhere(func(p *pod) bool { return p.on == m })
	forced := w.config.ForceReboot && w.now.Sub(m.drainStarted) >= w.config.Drain.Timeout-30*time.Second
	switch {
	case m.goingDown:
	case !m.sentinel && m.node.Annotations[node.RequestAnnotation] == "":
		w.breaks("%s reboots although it is not due", m.name)
	case m.record.Hold != nil:
		w.breaks("%s reboots in a hold", m.name)
	case w.windowIsClosedFor(m):
		w.breaks("%s reboots outside the window", m.name)
	case m.process.sawBusy:
		w.breaks("promise 9: %s reboots while its host is busy", m.name)
	case !m.node.Spec.Unschedulable:
		w.breaks("promise 1: %s reboots without a cordon", m.name)
	case len(pods) > 0 && !forced:
		w.breaks("promise 1: %s reboots with %d pods on it", m.name, len(pods))
	case m.record.Phase != turn.Rebooting || m.record.Unlocked || (w.lease != nil && !w.lock.Holds(m.name)):
		w.breaks("promise 1: %s reboots without the lock", m.name)
	}
	if !m.goingDown {
		w.checkHookPassed(m, turn.BeforeReboot, "reboots")
	}
	m.excused = false
}

// windowIsClosedFor lets an urgent turn through, and no other.
func (w *world) windowIsClosedFor(m *machine) bool {
	closed := w.calendarIsClosedFor(m)
	if closed && m.isUrgent() {
		w.counts["urgent turn outside the window"]++
		return false
	}
	return closed
}

func (w *world) calendarIsClosedFor(m *machine) bool {
	if w.hasPools() {
		// A watch may lag behind a change, so only the cordon is held to that.
		if opensAt := w.rules.pools[m.pool()].opensAt; w.counts["policy changed"]+w.counts["policy broken"] > 0 || !opensAt.IsZero() {
			return m.record.Phase == turn.Draining && (w.rules.broken || w.now.Add(m.skew).Before(opensAt))
		}
	}
	_, closed := w.config.Gates.Calendar.Closed(w.now.Add(m.skew))
	return closed
}

// isOut judges by the cordon and the host, whatever the lock says.
func (m *machine) isOut() bool {
	// A node that someone else has booted is cordoned for its check, whatever the limit.
	// So it stays through the cures of that turn, and the loss of its record.
	isOutside := m.record.Recovery.Outside || (m.record.Cure != nil && m.record.Cure.Recovery.Outside)
	m.judgesOthersBoot = (m.record.Phase.IsOut() || m.world.lock.Holds(m.name)) && (m.judgesOthersBoot || (isOutside && m.byHand))
	if m.node == nil || m.record.Unlocked || m.judgesOthersBoot {
		return false
	}
	return (m.node.Spec.Unschedulable && !m.given.Spec.Unschedulable && !m.record.CordonedBlocked) || m.record.Phase == turn.Draining || m.evictedForRetirement || ((m.down || m.goingDown) && !m.excused)
}

// hasFailed is also true of a node whose agent died before the cordon, so that its record shows no turn.
func (m *machine) hasFailed() bool {
	slot, _ := m.world.lock.Holder(m.name)
	return m.writtenOff || (slot.Failure != "" && slot.UID == m.node.UID)
}

// checkConcurrency is promise 3, with the rules for control-plane nodes and zones.
func (w *world) checkConcurrency() {
	var out []string
	failed, controlPlanes, zones := 0, 0, map[string]bool{}
	for _, m := range w.machines {
		if !m.isOut() {
			continue
		}
		out = append(out, m.name)
		zones[m.node.Labels["zone"]] = true
		if _, is := m.node.Labels["node-role.kubernetes.io/control-plane"]; is {
			controlPlanes++
		}
		if m.hasFailed() {
			failed++
		}
	}
	if w.hasPools() {
		w.checkPoolLimits()
	}
	switch {
	case !w.hasPools() && len(out) > w.config.ConcurrencyOf(0)+min(failed, w.config.MaxFailedNodes):
		w.breaks("promise 3: %v are out at concurrency %d", out, w.config.ConcurrencyOf(0))
	case controlPlanes > 1:
		w.breaks("%v are out, and %d of them are control-plane nodes", out, controlPlanes)
	case len(zones) > 1 && w.config.Gates.TopologyKey != "":
		w.breaks("%v are out, in two zones", out)
	}
}

// checkEviction is promise 4. A node that was taken out of the lock by hand is no longer provided for.
func (w *world) checkEviction(m *machine) {
	byHand := false
	for _, other := range w.machines {
		byHand = byHand || other.excused
	}
	lastHost := !slices.ContainsFunc(w.summaries, func(n node.Summary) bool { return n.Name != m.name && !n.Leaving })
	if ready := w.readyElsewhere(m); ready < w.needed && !byHand && !lastHost {
		w.breaks("promise 4: %s evicts with %d of %d guarded pods ready elsewhere", m.name, ready, w.needed)
	}
}

// checkWrite is promises 2, 5 and 7, after an agent's write to its Node.
func (w *world) checkWrite(m *machine, old *corev1.Node, before turn.Record, late bool) {
	after := m.record
	w.checkHold(m, before, late)
	w.checkHooks(m, before)
	if w.tenancy != nil {
		w.tenancy.checkWrite(m, before)
		w.schedule()
	}
	if old.Spec.Unschedulable && !m.node.Spec.Unschedulable && m.given.Spec.Unschedulable {
		w.breaks("promise 2: %s lost the admin's cordon", m.name)
	}
	if !after.Phase.IsOut() && !m.kuredsCordon {
		w.checkRestored(m)
	}
	if before.Recovery.Booted && !after.Phase.IsOut() && m.backAt.IsZero() && m.boots > m.askedOn {
		m.backAt = w.now
	}
	if before.Phase == turn.Cordoning && after.Phase == turn.Draining {
		m.drainStarted = w.now
		if !late && (w.windowIsClosedFor(m) || (m.process != nil && m.process.sawKuredHold)) {
			w.breaks("%s is cordoned outside the window, or under kured's lock", m.name)
		}
		if w.config.Alerts.Enabled() && (w.alerting || w.alertsDown) && !late && !m.isUrgent() {
			w.breaks("promise 7: %s is cordoned while alerts fire or cannot be read", m.name)
		}
	}
	if m.notes.Proven && m.node.Annotations[node.NotesAnnotation] != old.Annotations[node.NotesAnnotation] {
		w.lost = nil
	}
	recovers := after.Recovery.Booted && after.Recovery.Uncordoned && !before.Recovery.Uncordoned && before.Recovery.Booted
	if recovers && !after.Unlocked && !after.Recovery.Lifted && w.daemonRevision == 0 && w.hasDaemonSet && m.watchedAfterBoot && !m.daemon.ready && !late {
		w.breaks("%s is uncordoned while its daemon is not ready", m.name)
	}
	if before.Cure == nil && after.Cure != nil {
		m.askedBeforeCure = m.askedOn
	} else if before.Cure != nil && after.Cure == nil && after.Phase == turn.Failed && after.Reboot.From == before.Cure.Reboot.From {
		m.askedOn = m.askedBeforeCure
	}
	if before.Phase == turn.Draining && after.Phase == turn.Rebooting {
		m.askedOn = m.boots
	}
	if daemonIsBack := m.daemon.ready && m.daemon.boot > m.askedOn; m.watchedAfterBoot && w.daemonRevision == 0 && !late && !daemonIsBack && after.SawReboot() && !after.Recovery.Back.IsZero() && before.Recovery.Back.IsZero() {
		w.breaks("%s counts as back before its DaemonSet is ready on the new boot", m.name)
	}
	isOld := m.showsBootBeforeRequest() || (!m.keepsBootID && m.reportedBoot < m.boots && !late)
	if recovers && ((after.Hold == nil && isOld) || !m.ready()) {
		w.breaks("promise 5: %s is uncordoned before it is Ready on a new boot", m.name)
	}
}

func (w *world) checkRestored(m *machine) {
	n := m.node.DeepCopy()
	delete(n.Annotations, node.RequestAnnotation)
	delete(n.Annotations, node.HoldAnnotation)
	delete(n.Annotations, node.NotesAnnotation)
	delete(n.Annotations, node.HistoryAnnotation)
	delete(n.Annotations, node.StampAnnotation)
	delete(n.Annotations, "weave.works/kured-most-recent-reboot-needed")
	for _, key := range []string{"cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"} {
		// A canary has them while it soaks, which is within its probation.
		if n.Annotations[key] == "true" && node.NotesOf(m.node).Probation.IsOn() {
			if delete(n.Annotations, key); m.given.Annotations[key] != "" {
				n.Annotations[key] = m.given.Annotations[key]
			}
		}
	}
	if m.record.Phase == turn.Waiting {
		delete(n.Annotations, node.TurnAnnotation)
		delete(n.Annotations, "weave.works/kured-reboot-in-progress")
		if last := len(n.Spec.Taints) - 1; last >= 0 && n.Spec.Taints[last].Key == "waiting" {
			n.Spec.Taints = n.Spec.Taints[:last]
		}
	}
	sameTaints := len(n.Spec.Taints)+len(m.given.Spec.Taints) == 0 || reflect.DeepEqual(n.Spec.Taints, m.given.Spec.Taints)
	if !maps.Equal(n.Labels, m.given.Labels) || !maps.Equal(n.Annotations, m.given.Annotations) || !sameTaints || n.Spec.Unschedulable != (m.given.Spec.Unschedulable || m.record.CordonedBlocked) {
		const format = "promise 2: %s is restored with %v %v %v cordoned=%v, not %v %v %v cordoned=%v"
		w.breaks(format, m.name, n.Labels, n.Annotations, n.Spec.Taints, n.Spec.Unschedulable,
			m.given.Labels, m.given.Annotations, m.given.Spec.Taints, m.given.Spec.Unschedulable)
	}
}

// showsBootBeforeRequest excuses a container that others have booted: nothing tells whether its status is from before that.
func (m *machine) showsBootBeforeRequest() bool {
	return m.reportedBoot <= m.askedOn && (!m.keepsBootID || !m.byHand || m.boots <= m.askedOn)
}

// checkEvent is the second half of promise 5.
func (w *world) checkEvent(e report.Event) {
	if e.Reason != report.Recovered {
		return
	}
	if m := w.machine(e.Node); m.showsBootBeforeRequest() {
		w.breaks("promise 5: %s reports a reboot that has not happened", m.name)
	}
}

// checkTake is promise 6, after an agent's write to the lock.
func (w *world) checkTake(taker *machine, before lock.State) {
	if before.Holds(taker.name) || !w.lock.Holds(taker.name) || len(w.lock.Spent) > len(before.Spent) {
		return
	}
	if slices.ContainsFunc(before.ActivePauses(w.now), func(p lock.Pause) bool { return p.Pool == "" }) {
		w.breaks("%s takes the lock during a pause", taker.name)
	}
	var lost []string
	for _, m := range w.machines {
		if m.down && m.record.Phase == turn.Rebooting && !m.record.Unlocked && w.now.After(m.record.Deadline.Add(largestSkew+30*time.Second)) {
			lost = append(lost, m.name)
		}
	}
	if len(lost) > w.config.MaxFailedNodes {
		w.breaks("promise 6: %s takes the lock although %v did not come back", taker.name, lost)
	}
}

// checkHealthAtTake is promise 6 for nodes that fail after their boot, and for those that the cloud deletes.
func (w *world) checkHealthAtTake(taker *machine, before lock.State) {
	if before.Holds(taker.name) || !w.lock.Holds(taker.name) || len(w.lock.Spent) > len(before.Spent) {
		return
	}
	if len(slices.DeleteFunc(slices.Clone(w.lost), w.lock.Holds)) > w.config.MaxLostNodes {
		w.breaks("promise 6: %s takes the lock although %v are lost", taker.name, w.lost)
	}
	if taker.node != nil && node.Summarize(taker.node).SeeksCure() {
		return
	}
	for _, m := range w.machines {
		if m != taker && m.haltsRoll() {
			w.breaks("promise 6: %s takes the lock although the update broke %s %s ago", taker.name, m.name, w.now.Sub(m.brokenSince))
		}
	}
}

// checkLoop bounds the reboots that a sentinel gets.
func (w *world) checkLoop(m *machine) {
	if m.record.Reboot.Request != nil || m.record.RequestOnly() {
		return
	}
	m.sentinelReboots = append(m.sentinelReboots, w.now)
	if n := len(m.sentinelReboots); n > 2 && w.now.Sub(m.sentinelReboots[n-3]) < time.Hour && !m.everExcused {
		w.breaks("%s has its third reboot within an hour", m.name)
	}
}

// checkExplained is promise 8.
func (w *world) checkExplained(p *process) {
	if s := p.shown; s.Phase != turn.Idle && s.Block.Reason == "" {
		w.breaks("promise 8: %s is %s and names no reason", p.machine.name, s.Phase)
	}
	if strings.Contains(p.shown.Block.Reason, "keeps changing") {
		w.breaks("%s does not come to rest", p.machine.name)
	}
	if p.metRefusal && !p.metOutage && p.shown.Block.Gate == turn.GateAPI {
		w.breaks("promise 8: %s calls a refused write an outage: %s", p.machine.name, p.shown.Block.Reason)
	}
	if p.metRefusal && !p.metOutage && !p.toldRefusal && p.shown.Block.Gate != turn.GateRefused {
		w.breaks("promise 8: %s does not name a refused write", p.machine.name)
	}
}

// isOver tells whether every healthy node has had its turn, and the lock is free.
func (w *world) isOver() bool {
	if w.tenancy != nil {
		return w.tenancy.isOver()
	}
	if w.trial != nil {
		return w.trialIsOver()
	}
	return w.rollIsOver()
}

func (w *world) rollIsOver() bool {
	if w.storming() || w.retirement != nil || w.now.Before(w.busyUntil) {
		return false
	}
	alive := false
	for _, m := range w.machines {
		if m.dead {
			continue
		}
		alive = true
		if m.node == nil || m.down || m.goingDown || m.technician || m.node.Annotations[node.RequestAnnotation] != "" {
			return false
		}
		backsOff := m.boots > 1 && m.record.Queue.Hold.Gate == turn.GateRebootLoop && m.record.Phase == turn.Waiting
		if !backsOff && (m.sentinel || m.record.Phase != turn.Idle) {
			return false
		}
	}
	return !alive || (w.lease != nil && len(w.lock.Holders) == 0)
}

func (w *world) describe() string {
	var lines []string
	for _, m := range w.machines {
		line := fmt.Sprintf("%s: %s due=%v down=%v", m.name, m.record.Phase, m.sentinel, m.down)
		if m.process != nil {
			line += " " + m.process.shown.Block.Reason
		}
		lines = append(lines, line)
	}
	return fmt.Sprintf("%s; holders %v, coordinator %q", strings.Join(lines, "; "), w.lock.Holders, w.lock.Coordinator.Node)
}
