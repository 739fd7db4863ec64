package status

import (
	"fmt"
	"strings"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/turn"
)

const (
	unreadableLockAdvice   = "use the agents' release of noderota; if the annotation is damaged, delete the Lease and they rebuild it"
	unreadableRecordAdvice = "use the agents' release of noderota; if the record is damaged, remove the annotation " +
		node.TurnAnnotation + " and the label " + node.PhaseLabel + ", and uncordon the node yourself"
)

func advised(cause turn.Block, name string) Block { return Block{cause, adviceFor(cause, name)} }

// adviceFor is empty where waiting is all that it takes, or the reason already says what to do.
func adviceFor(cause turn.Block, name string) string {
	switch cause.Gate {
	case turn.GatePause:
		return "`noderota resume` ends the pause"
	case turn.GateKuredLock:
		return "let that node's turn end; remove the annotation if it is a manual or a stale lock"
	case turn.GateExcluded:
		if strings.Contains(cause.Reason, node.ExcludeLabel) {
			return fmt.Sprintf("`kubectl label node %s %s-` lets it take its turn", name, node.ExcludeLabel)
		}
	case turn.GateBackoff:
		return "it tries again by itself; `noderota plan` shows what would stop it"
	case turn.GateRebootLoop:
		return fmt.Sprintf("`noderota reboot %s` tries again now", name)
	case turn.GateBlockingPod:
		return "let the pod end, or move it"
	case turn.GateAlerts:
		if cause.Subject == "" {
			return "check that the agents can reach the source, and their credentials for it"
		}
		return "resolve the alert, silence it (with --alertmanager-url), or exempt it with --alert-ignore"
	case turn.GateNodeHealth:
		return nodeHealthAdvice(cause)
	case turn.GateControlPlane:
		return "it goes once " + cause.Subject + " is back and Ready"
	case turn.GateQuorum:
		return quorumAdvice(cause.Subject)
	case turn.GateDrain:
		return drainAdvice(cause)
	case gateAgent, turn.GateIdentity:
		return fmt.Sprintf("check that an agent runs there, without --dry-run; `kubectl describe node %s` shows its pods and Events", name)
	}
	return ""
}

func nodeHealthAdvice(cause turn.Block) string {
	switch {
	case cause.Subject == "":
		return ""
	case strings.Contains(cause.Reason, "--max-cordoned-nodes"):
		return "let the other maintenance end, or uncordon " + cause.Subject
	default:
		return "repair or delete node " + cause.Subject
	}
}

func quorumAdvice(subject string) string {
	owner, err := workload.ParseRef(subject, "")
	if err != nil {
		return ""
	}
	return fmt.Sprintf("get more of its pods ready on other nodes, or change --quorum; `noderota wait %s` says why they are not", owner)
}

// drainAdvice goes by the words of the first blocker, since the record keeps nothing else of it.
func drainAdvice(cause turn.Block) string {
	const giveUp = "; `noderota pause` gives the node back"
	first, _, _ := strings.Cut(cause.Reason, "; ")
	namespace, pod, _ := strings.Cut(cause.Subject, "/")
	switch {
	case pod == "":
		return ""
	case strings.Contains(first, "more than one budget"):
		return "change the budgets so that only one selects the pod" + giveUp
	case strings.Contains(first, "held by budget"):
		return "make the budget's other pods ready, add a replica, or relax the budget" + giveUp
	case strings.Contains(first, "held by finalizer"):
		return "check the controller that owns the finalizer" + giveUp
	case strings.HasPrefix(first, "waiting for pods to stop"):
		return ""
	default:
		return fmt.Sprintf("if this lasts, see `kubectl describe pod -n %s %s`%s", namespace, pod, giveUp)
	}
}

func failedAdvice(s Sighting) string {
	var first string
	switch {
	case !s.Ready:
		first = "look at the machine's console, and repair it or delete its Node"
	case s.Record.Recovery.Booted && s.Phase == turn.Failed:
		first = "mend what is named here, and the node recovers by itself"
	case s.Record.MayGoDown() && s.BootID == s.Record.Reboot.From.ID:
		first = "the host is still on its old boot: check the reboot command or signal, or reboot it by hand"
	default:
		first = "check that its agent runs"
	}
	return fmt.Sprintf("%s; `noderota unlock %s` gives up on it", first, s.Name)
}
