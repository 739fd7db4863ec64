package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/noderota/noderota/internal/config"
)

// resolveSettings lets each flag come from the environment or the --config file too.
func resolveSettings(command *cobra.Command, process Process) error {
	// The agent does this in LoadAgent, so that the warnings reach its log.
	if config.IsAgent(command.Flags()) {
		return nil
	}
	warnings, err := config.Resolve(command.Flags(), process.Env)
	for _, warning := range warnings {
		_, _ = fmt.Fprintln(process.Stderr, "noderota: warning:", warning)
	}
	return err
}
