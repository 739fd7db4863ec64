package gate

import (
	"fmt"

	"github.com/noderota/noderota/internal/cluster/node"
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
