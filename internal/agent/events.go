package agent

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
)

// tellOfStep reports a step that has been written. Before is the record as the step found it.
func (n *narrator) tellOfStep(step turn.Step, before turn.Record) {
	s := n.store
	switch step.Action {
	case turn.Enqueue:
		n.event = cmp.Or(step.Block, s.lockFault(), rota.Ahead(s.lock, s.config.Policy, s.name(), s.now))
		n.tell(report.Waiting, waitingMessage(s.record, turn.ParseRequest(s.self.Annotations[node.RequestAnnotation]), n.event))
	case turn.HoldLoop:
		n.tell(report.RebootLoop, s.record.Queue.Hold.Reason)
	case turn.NoteOutsideBoot:
		n.tell(report.BootedOutsideTurn, "the node has booted its update outside a turn")
	case turn.Revive:
		n.tell(report.RecordLost, "someone removed the record of the node's turn; going on with what the lock shows of it")
	case turn.Cordon:
		n.tell(report.Cordoned, "cordoned the node, and draining it"+because(s.record.Reason))
		n.parts.Reporter.Notify(report.DrainBegins, s.record.Reason)
	case turn.EndDrain:
		if step.Block.Holds() {
			n.tell(report.DrainForced, "going on because of --force-reboot, although "+step.Block.Reason)
		}
	case turn.RecordReboot:
		n.show(turn.Block{})
		n.tell(report.Rebooting, "asking the host to reboot")
		n.parts.Reporter.Notify(report.RebootBegins, "")
	case turn.Uncordon, turn.NoteBack:
		n.tellOfReturn(step, before)
	case turn.NoteRelapse:
		n.warnOnce(report.NodeUnhealthy, unhealthyMessage(s.name(), step.Block.Reason))
	case turn.NoteSettled:
		n.tellOfSuccess(step.Block, before)
	case turn.Fail:
		n.tell(report.NodeFailed, failedMessage(s.name(), step.Block.Reason))
	case turn.Restore:
		n.tellOfRollback(before)
	case turn.Finish:
		n.tellOfFinish(step, before)
	default:
		n.tellOfWork(step, before)
	}
}

func (n *narrator) tellOfReturn(step turn.Step, before turn.Record) {
	if !before.Recovery.Uncordoned {
		n.tell(report.Uncordoned, uncordonMessage(before, n.store.self.Spec.Unschedulable, step.Block))
	}
	if step.Action == turn.NoteBack && before.SawReboot() {
		n.tell(report.Recovered, "the node has rebooted, and its DaemonSets are ready")
	}
}

// tellOfSuccess comes after the wait for the displaced workloads, so that it can name one that is late.
func (n *narrator) tellOfSuccess(late turn.Block, before turn.Record) {
	if late.Holds() {
		n.tell(report.WorkloadNotReady, late.Reason)
		late.Reason = "warning: " + late.Reason
	}
	if before.SawReboot() && !before.Unlocked {
		n.parts.Reporter.Notify(report.NodeIsBack, late.Reason)
	}
}

func (n *narrator) tellOfRollback(before turn.Record) {
	n.warnings, n.stuck = nil, false
	n.tell(report.RolledBack, "restored the node without a reboot: "+before.Blocked.Reason)
	// A gate that closes before the cordon is no news to those who have not heard of the turn.
	if !before.Drain.Started.IsZero() || before.Queue.Aside {
		n.parts.Reporter.Notify(report.Problem, "the turn of node "+n.store.name()+" was rolled back: "+before.Blocked.Reason)
	}
}

func (n *narrator) tellOfFinish(step turn.Step, before turn.Record) {
	s := n.store
	if n.warnings, n.stuck = nil, false; !before.Recovery.Settled {
		n.tellOfSuccess(step.Block, before)
	}
	n.tell(report.TurnFinished, "the turn is over")
	if s.record.Queue.Hold.Gate == turn.GateRebootLoop {
		n.tell(report.RebootLoop, s.record.Queue.Hold.Reason)
	}
}

// tellIfStuck speaks once of a turn whose wait has no deadline that would report it.
func (n *narrator) tellIfStuck(cause turn.Block) {
	s := n.store
	hasDeadline := (!s.record.Deadline.IsZero() && cause.Gate != turn.GateRefused) || cause.Gate == turn.GateHook || cause.Gate == turn.GateHold
	if n.stuck || !s.record.Phase.IsOut() || s.record.Phase == turn.Failed || hasDeadline || cause.Gate == turn.GateDelay {
		return
	}
	at := moment.Later(s.record.Since, s.record.Drain.Started).Add(s.config.RecoveryTimeout)
	if n.alarm.set(at); !s.now.Before(at) {
		n.stuck = true
		n.tell(report.TurnStuck, fmt.Sprintf("the turn of node %s has been %s for over %s: %s", s.name(), s.record.Phase, s.config.RecoveryTimeout, cause.Reason))
	}
}

func (n *narrator) tellOfSentinel() {
	text := ""
	if err := n.store.sentinel.Err; err != nil {
		text = err.Error()
	}
	// An error whose text keeps changing is still one error.
	if text != "" && n.sentinelError == "" {
		n.tell(report.SentinelError, "the sentinel gave no answer, so its last one stands: "+text)
	}
	n.sentinelError = text
}

// tellOfOthers reports what has been written down in the lock about nodes.
func (n *narrator) tellOfOthers(step rota.Step) {
	for _, notice := range step.Notices {
		name, uid := notice.Node, notice.UID
		switch notice.Kind {
		case rota.HasFailed:
			n.tellAbout(name, uid, report.NodeFailed, failedMessage(name, notice.Reason))
		case rota.IsUnhealthy:
			n.tellAbout(name, uid, report.NodeUnhealthy, unhealthyMessage(name, notice.Reason))
		case rota.IsWellAgain:
			n.tellAbout(name, uid, report.NodeHealthy, "node "+name+" is healthy again")
		case rota.IsHeldTooLong:
			n.tellAbout(name, uid, report.HoldOverdue, "node "+name+" is still held, and keeps its lock slot: "+notice.Reason)
		case rota.IsBlocked:
			n.tellAbout(name, uid, report.Blocked, notice.Reason)
		case rota.IsLost:
			message := "node " + name + " is lost: " + notice.Reason
			if step.Lock.Lost[len(step.Lock.Lost)-1].Canary {
				message += "; it was a canary, so the roll is halted"
			} else if len(step.Lock.Lost) > n.parts.Config.MaxLostNodes {
				message += "; that is more than --max-lost-nodes, so the roll is halted"
			}
			n.tellAbout(name, uid, report.NodeLost, message)
		}
	}
}

func failedMessage(name, reason string) string { return "node " + name + " has failed: " + reason }

func unhealthyMessage(name, reason string) string {
	return "the roll is halted, since node " + name + " is unhealthy after its reboot: " + reason
}

func because(reason string) string {
	if reason == "" {
		return ""
	}
	return " (" + reason + ")"
}

func waitingMessage(record turn.Record, request turn.Request, cause turn.Block) string {
	message := "the node needs a reboot" + because(record.Reason)
	switch {
	case record.Hold != nil:
		message = "a hold was requested" + record.Hold.Describe()
	case request.Urgent:
		message = "an urgent reboot was requested" + request.Describe()
	case record.RequestOnly:
		message = "a reboot was requested" + request.Describe()
	}
	if cause.Holds() {
		message += ", and waits: " + cause.Reason
	}
	return message
}

func uncordonMessage(record turn.Record, stillCordoned bool, early turn.Block) string {
	message := "the node is Ready on its new boot"
	if record.Hold != nil {
		message = "the node is Ready after its hold"
	} else if !record.SawReboot() {
		message = "finishing the turn that kured began"
	}
	switch {
	case stillCordoned:
		return message + "; it keeps the cordon that others gave it"
	case early.Holds():
		return message + "; uncordoned it before its DaemonSets are ready, since " + early.Reason
	}
	return message + "; uncordoned it"
}

func (n *narrator) tell(reason report.Reason, message string) {
	n.tellAbout(n.store.name(), n.store.self.UID, reason, message)
}

// tellAbout only logs in a dry run.
func (n *narrator) tellAbout(name string, uid types.UID, reason report.Reason, message string) {
	if entry := n.parts.Log.WithField("event", string(reason)); reason.IsWarning() {
		entry.Warn(message)
	} else {
		entry.Info(message)
	}
	if !n.parts.Config.DryRun {
		n.parts.Reporter.Tell(report.Event{Node: name, UID: uid, Reason: reason, Message: message})
	}
}

// warnOnce says a thing once in a turn.
func (n *narrator) warnOnce(reason report.Reason, warning string) {
	if !slices.Contains(n.warnings, warning) {
		n.warnings = append(n.warnings, warning)
		n.tell(reason, warning)
	}
}
