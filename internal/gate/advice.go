package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/turn"
)

// Advice says what a person can do about a closed gate of the table, if there is something.
func Advice(cause turn.Block, node string) string {
	for _, g := range table {
		if g.Name == cause.Gate && g.Advice != nil {
			return g.Advice(cause, node)
		}
	}
	return ""
}

func always(advice string) func(turn.Block, string) string {
	return func(turn.Block, string) string { return advice }
}

func aboutSubject(format string) func(turn.Block, string) string {
	return func(cause turn.Block, _ string) string {
		if cause.Subject == "" {
			return ""
		}
		return fmt.Sprintf(format, cause.Subject)
	}
}

func kuredAdvice(cause turn.Block, _ string) string {
	if strings.HasPrefix(cause.Subject, "daemonset/") {
		return "stop kured: give " + cause.Subject + " a nodeSelector that no node has, and uninstall it once no node is out"
	}
	return "let that node's turn end; remove the annotation if it is a manual or a stale lock"
}

func excludedAdvice(cause turn.Block, name string) string {
	if cause.Cause != turn.CauseExcludeLabel {
		return ""
	}
	return fmt.Sprintf("`kubectl label node %s %s-` lets it take its turn", name, node.ExcludeLabel)
}

func nodeHealthAdvice(cause turn.Block, name string) string {
	if cause.Cause == turn.CauseCordonedNodes {
		return "let the other maintenance end, or uncordon " + cause.Subject
	}
	return aboutSubject("repair or delete node %s")(cause, name)
}

func alertsAdvice(cause turn.Block, _ string) string {
	if cause.Subject == "" {
		return "check that the agents can reach the source, and their credentials for it"
	}
	return "resolve the alert, silence it (with --alertmanager-url), or exempt it with --alert-ignore"
}

func agentAdvice(_ turn.Block, name string) string {
	return fmt.Sprintf("check that an agent may run there, without --dry-run; `kubectl describe node %s` shows its taints, pods and Events", name)
}

// Halting tells whether a gate of that name halts the roll.
func Halting(name turn.Gate) bool {
	return slices.ContainsFunc(table, func(g Gate) bool { return g.Name == name && g.Halts })
}

// pauseAdvice has the flags of the pause as its subject.
func pauseAdvice(cause turn.Block, _ string) string {
	return "`" + strings.TrimSpace("noderota resume "+cause.Subject) + "` ends the pause"
}
