package plan

import (
	"github.com/noderota/noderota/internal/cli/status"
	"github.com/noderota/noderota/internal/state/node"
)

// hostCheck is one thing that --all asks about each node that takes turns.
type hostCheck struct {
	severity  Severity
	kind, fix string
	// find gives a sentence, or nothing if all is well.
	find func(*planner, *status.Sighting) string
}

var hostChecks = []hostCheck{
	{Blocks, "agent", "have the agents' DaemonSet select the node and tolerate its taints, or give the node the label " + node.ExcludeLabel, func(p *planner, s *status.Sighting) string {
		if !p.rules.Published || s.Phase.IsOut() {
			return ""
		}
		return s.Stamp.Absence(s.BootID, p.now)
	}},
	{Blocks, "sentinel", "run the sentinel's command on the host, and fix what it reports", func(_ *planner, s *status.Sighting) string {
		if s.SentinelError == "" {
			return ""
		}
		return "the sentinel gives no answer: " + s.SentinelError
	}},
	{Warns, "blind-sentinel", "install what sets the sentinel, or name one that suits the host", func(_ *planner, s *status.Sighting) string {
		return s.Stamp.Blind
	}},
	{Warns, "node-repair", "turn node repair off for these nodes, give it more time, or shorten their boots, such as with --kexec", outlastsRepairer},
}

func (p *planner) hostFindings(n node.Summary) (findings []Finding) {
	if !p.All || n.IsExcluded() {
		return nil
	}
	for _, check := range hostChecks {
		if message := check.find(p, p.sightings[n.Name]); message != "" {
			findings = append(findings, Finding{check.severity, check.kind, n.Name, message, operator, check.fix})
		}
	}
	return findings
}
