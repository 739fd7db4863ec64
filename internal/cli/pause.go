package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/noderota/noderota/internal/cli/pause"
	"github.com/noderota/noderota/internal/cluster/lease"
)

func newPauseCommand(process Process) *cobra.Command {
	command := &cobra.Command{
		Use:   "pause --reason TEXT",
		Short: "Stop new turns, and roll back those that have not rebooted",
		Long: `Stop new turns. A node that has not yet been asked to reboot is given back as it was found.
One that has been asked finishes its turn. A second pause replaces the first.`,
		Example: `  noderota pause --reason "incident 4711"
  noderota pause --reason "release weekend" --for 3d`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	o := newOperator(process, command)
	text := command.Flags().String("reason", "", "why, for whoever runs status; required")
	var length durationFlag
	command.Flags().Var(&length, "for", "end the pause after this long; else it lasts until resume")
	command.RunE = func(command *cobra.Command, _ []string) error {
		reason, err := pause.ParseReason(*text)
		if err != nil {
			return usageError(fmt.Errorf("--reason: %w", err))
		}
		if command.Flags().Changed("for") && length.Duration == 0 {
			return usageError(errors.New("--for: it must be more than 0s; leave it out for a pause with no end"))
		}
		return o.steerOnce(func(ctx context.Context, client lease.Client) (steerResult, error) {
			return pause.Pause(ctx, client, reason, length.Duration)
		})
	}
	return command
}

func newResumeCommand(process Process) *cobra.Command {
	command := &cobra.Command{
		Use:               "resume",
		Short:             "End a pause",
		Example:           "  noderota resume",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	o := newOperator(process, command)
	command.RunE = func(*cobra.Command, []string) error {
		return o.steerOnce(func(ctx context.Context, client lease.Client) (steerResult, error) { return pause.Resume(ctx, client) })
	}
	return command
}
