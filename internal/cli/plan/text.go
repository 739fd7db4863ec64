package plan

import (
	"fmt"
	"strings"

	"github.com/noderota/noderota/internal/cli/progress"
	"github.com/noderota/noderota/internal/support/phrase"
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
		fmt.Fprintf(&text, "%d. %s %s\n", i+1, n.Name, n.verdict())
		list(n.Findings)
	}
	return text.String()
}

func (n Node) verdict() string {
	switch {
	case n.Unchecked:
		return "was not checked"
	case n.Drainable:
		return "can be drained, " + phrase.Count(n.Pods, "pod") + " to move"
	}
	return "cannot be drained, " + phrase.Count(n.Pods, "pod") + " to move"
}
