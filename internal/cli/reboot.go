package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/noderota/noderota/internal/cli/config"
	"github.com/noderota/noderota/internal/cli/reboot"
	"github.com/noderota/noderota/internal/cli/status"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/support/phrase"
)

type rebootFlags struct {
	operator
	selector     string
	wait, cancel bool
	timeout      durationFlag
}

func newRebootCommand(process Process) *cobra.Command {
	command := &cobra.Command{
		Use:   "reboot (NODE... | -l SELECTOR)",
		Short: "Ask for one reboot of each node, through the usual gates",
		Long: `Ask for one reboot of each node. It waits for its turn as if its sentinel had appeared.
A request stays until the node has rebooted or --cancel takes it back, whatever becomes of --wait.

Exit codes: 0 done, 1 failed, 2 bad usage, 3 timed out, 130 interrupted.`,
		Example: `  noderota reboot node-1 node-2
  noderota reboot -l pool=workers --wait --timeout 2h
  noderota reboot -l pool=workers --cancel`,
		Args: cobra.ArbitraryArgs,
	}
	f := &rebootFlags{operator: newOperator(process, command)}
	command.Flags().StringVarP(&f.selector, "selector", "l", "", "the nodes with these labels, less those that take no turns")
	command.Flags().BoolVar(&f.wait, "wait", false, "follow the nodes until they are back, or one fails")
	command.Flags().Var(&f.timeout, "timeout", "how long --wait waits; 0 for no limit")
	command.Flags().BoolVar(&f.cancel, "cancel", false, "take the requests back")
	command.ValidArgsFunction = completeNodes(process, f.cluster, "")
	command.RunE = func(command *cobra.Command, args []string) error { return f.run(command.Context(), args) }
	return command
}

func (f *rebootFlags) choice(args []string) (status.Choice, error) {
	choice, err := status.ParseChoice(args, f.selector)
	switch {
	case err != nil:
	case len(choice.Names) == 0 && choice.Selector == nil:
		err = errors.New("name the nodes, or give a --selector that is not empty")
	case f.wait && f.cancel:
		err = errors.New("--wait: it cannot be used with --cancel")
	case !f.wait && f.timeout.Duration > 0 && config.OnCommandLine(f.command.Flags(), "timeout"):
		err = errors.New("--timeout: it needs --wait")
	}
	return choice, err
}

func (f *rebootFlags) run(ctx context.Context, args []string) error {
	choice, err := f.choice(args)
	if err != nil {
		return usageError(err)
	}
	client, err := f.connect(ctx)
	if err != nil {
		return err
	}
	change := reboot.Request
	if f.cancel {
		change = reboot.Cancel
	}
	result, err := change(ctx, client, choice)
	if err != nil {
		return err
	}
	if f.wait {
		return f.await(ctx, client, result)
	}
	return errors.Join(f.print(result), result.Err())
}

func (f *rebootFlags) await(ctx context.Context, client lease.Client, requests reboot.Reboots) error {
	if f.timeout.Duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, f.timeout.Duration)
		defer cancel()
	}
	result, err := reboot.Await(ctx, client, requests, f.output.view(f.process))
	if err := errors.Join(err, f.print(result), result.Err()); err != nil {
		return err
	}
	waiting := result.With(reboot.Requested)
	if len(waiting) == 0 {
		return nil
	}
	err = fmt.Errorf("stopped waiting for %s; the requests stand, and --cancel takes them back", phrase.List(waiting))
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return timeoutError(fmt.Errorf("after --timeout=%s, %w", f.timeout, err))
	}
	return err
}
