package agent

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/rota"
	"github.com/noderota/noderota/internal/turn"
)

// tellOfStep reports a step that has been written. Before is the record as the step found it.
func (n *narrator) tellOfStep(step turn.Step, before turn.Record) {
	s := n.store
	switch step.Action {
	case turn.Enqueue:
		n.event = cmp.Or(step.Block, s.lockFault(), rota.Ahead(s.lock, s.config.Policy, s.name(), s.now))
		n.tell(report.Waiting, waitingMessage(s.sentinel, n.event))
	case turn.Cordon:
		n.tell(report.Cordoned, "cordoned the node, and draining it")
	case turn.EndDrain:
		if step.Block.Holds() {
			n.tell(report.DrainForced, "going on because of --force-reboot, although "+step.Block.Reason)
		}
	case turn.RecordReboot:
		n.show(turn.Block{})
		n.tell(report.Rebooting, "asking the host to reboot")
	case turn.Uncordon:
		n.tell(report.Uncordoned, uncordonMessage(before, s.self.Spec.Unschedulable))
	case turn.NoteBack:
		if before.SawReboot() {
			n.tell(report.Recovered, "the node has rebooted, and its DaemonSets are ready")
		}
	case turn.Fail:
		n.parts.Reporter.Count(report.TurnFailed, nil)
		n.tell(report.NodeFailed, failedMessage(s.name(), step.Block.Reason))
	case turn.Restore:
		n.warnings = nil
		n.parts.Reporter.Count(report.TurnRolledBack, before.Took)
		n.tell(report.RolledBack, "gave the node back without a reboot: "+before.Blocked.Reason)
	case turn.Finish:
		n.tellOfFinish(before)
	}
}

func (n *narrator) tellOfFinish(before turn.Record) {
	s := n.store
	n.warnings = nil
	if before.SawReboot() {
		n.parts.Reporter.Count(report.TurnRebooted, before.Spans(s.now))
	}
	n.tell(report.TurnFinished, "the turn is over")
	if s.record.Queue.Hold.Gate == turn.GateRebootLoop {
		n.tell(report.RebootLoop, s.record.Queue.Hold.Reason)
	}
}

// tellOfOthers reports what the head of the queue has written down about other nodes.
func (n *narrator) tellOfOthers(step rota.Step) {
	for _, h := range step.Failed {
		n.tellAbout(h.Node, h.UID, report.NodeFailed, failedMessage(h.Node, h.Failure))
	}
}

func failedMessage(name, reason string) string { return "node " + name + " has failed: " + reason }

func waitingMessage(sentinel bool, cause turn.Block) string {
	message := "the node needs a reboot"
	if !sentinel {
		message = "a reboot was requested"
	}
	if cause.Holds() {
		message += ", and waits: " + cause.Reason
	}
	return message
}

func uncordonMessage(record turn.Record, stillCordoned bool) string {
	message := "the node is Ready on its new boot"
	if !record.SawReboot() {
		message = "finishing the turn that kured began"
	}
	if stillCordoned {
		return message + "; it keeps the cordon that others gave it"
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
