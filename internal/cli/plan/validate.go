package plan

import (
	"fmt"
	"strings"

	"github.com/noderota/noderota/internal/cli/config"
	"github.com/noderota/noderota/internal/cli/progress"
	"github.com/noderota/noderota/internal/support/phrase"
)

// Validation is the result for a policy that is valid.
type Validation struct {
	Pools    []string `json:"pools"`
	Warnings []string `json:"warnings,omitempty"`
}

// Validate checks the text of a policy against the agents' default settings. It needs no cluster.
func Validate(text string) (Validation, error) {
	rules, warnings, err := config.ParsePolicy(text, config.DefaultRules())
	if err != nil {
		return Validation{}, fmt.Errorf("%w: %w", ErrBadPolicy, err)
	}
	v := Validation{Warnings: warnings}
	for _, pool := range rules.Pools() {
		v.Pools = append(v.Pools, pool.Name)
	}
	return v, nil
}

// Text is the result for people.
func (v Validation) Text() string {
	var text strings.Builder
	text.WriteString("The policy is valid, and has " + phrase.Count(len(v.Pools), "pool") + ": " + strings.Join(v.Pools, ", ") + "\n")
	for _, warning := range v.Warnings {
		text.WriteString("Warning: " + progress.Clean(warning) + "\n")
	}
	return text.String()
}
