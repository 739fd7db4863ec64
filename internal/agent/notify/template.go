package notify

import (
	"fmt"
	"strings"
)

// Template is a printf format whose one argument is the node's name. An empty one sends nothing.
type Template string

// ParseTemplate refuses a format that would print as garbage.
func ParseTemplate(text string) (Template, error) {
	verbs := strings.ReplaceAll(text, "%%", "")
	if strings.HasSuffix(verbs, "%") || strings.Contains(Template(verbs).For("node"), "%!") {
		return "", fmt.Errorf("%q is not a template: write %%s for the node, %%[1]s to repeat it, and %%%% for a percent sign", text)
	}
	return Template(text), nil
}

// For returns the message about a node.
func (t Template) For(node string) string {
	// The added verb prints nothing, and keeps fmt from complaining when the node is not used.
	return fmt.Sprintf(string(t)+"%.0[1]s", node)
}
