package plan

import (
	"fmt"
	"strings"

	"github.com/noderota/noderota/internal/cli/progress"
)

// Text is the plan for people.
func (p Plan) Text() string {
	var text strings.Builder
	list := func(findings []Finding) {
		for _, finding := range findings {
			fmt.Fprintf(&text, "   %-6s  %s\n", finding.Severity, progress.Clean(finding.Message))
		}
	}
	if len(p.Findings) > 0 {
		text.WriteString("All nodes\n")
		list(p.Findings)
	}
	if len(p.Nodes) == 0 {
		text.WriteString("No node waits for a turn. Pass node names or --selector to plan for others.\n")
	}
	for i, n := range p.Nodes {
		verdict, pods := "can be drained", "pods"
		if !n.Drainable {
			verdict = "cannot be drained"
		}
		if n.Pods == 1 {
			pods = "pod"
		}
		fmt.Fprintf(&text, "%d. %s %s, %d %s to move\n", i+1, n.Name, verdict, n.Pods, pods)
		list(n.Findings)
	}
	return text.String()
}
