package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/noderota/noderota/internal/cli/config"
	"github.com/noderota/noderota/internal/cli/drain"
	"github.com/noderota/noderota/internal/cli/plan"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/support/phrase"
)

type planFlags struct {
	request  plan.Request
	selector string
	quorum   []string
	lock     func() (lease.Location, error)
	cluster  *clusterFlags
	output   *outputFlag
}

func newPlanCommand(process Process) *cobra.Command {
	f := &planFlags{}
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show in what order nodes would go, and what would block each",
		Long: `Show in what order nodes would go, and what would block each. It changes nothing.

Without --selector it looks at the nodes that wait for a turn.

Exit codes: 0 every node can be drained, 1 one cannot or the cluster cannot be read, 2 bad usage.`,
		Example: `  noderota plan
  noderota plan --selector pool=apps -o json
  noderota plan --selector pool=old --retire`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := f.parse(command.Flags().Changed("selector")); err != nil {
				return usageError(err)
			}
			return f.run(command.Context(), process)
		},
	}
	flags := command.Flags()
	f.cluster, f.output, f.lock = addClusterFlags(flags), addOutputFlag(command), config.LockFlags(flags)
	flags.StringVarP(&f.selector, "selector", "l", "", "labels of the nodes to plan for")
	flags.BoolVar(&f.request.Retire, "retire", false, "plan for noderota drain of --selector, not for reboots")
	flags.StringArrayVar(&f.quorum, "quorum", nil, "guard KIND/NAMESPACE/NAME[=N|N%|majority] in place of the agents' list; repeatable")
	flags.BoolVar(&f.request.Surge, "surge", false, "plan as if every lone replica were surged")
	return command
}

func (f *planFlags) parse(hasSelector bool) (err error) {
	if hasSelector {
		if f.request.Selector, err = drain.ParseSelector("--selector", f.selector); err != nil {
			return err
		}
	} else if f.request.Retire {
		return errors.New("--retire: it needs --selector")
	}
	if f.request.Quorum, err = drain.ParseQuorums(f.quorum); err != nil {
		return err
	}
	f.request.Lock, err = f.lock()
	return err
}

func (f *planFlags) run(ctx context.Context, process Process) error {
	cluster, err := f.cluster.connect(process)
	if err != nil {
		return err
	}
	made, err := f.request.Make(ctx, cluster.client, clock.RealClock{})
	if errors.Is(err, plan.ErrNoMatch) {
		return usageError(err)
	}
	if err != nil {
		return err
	}
	if f.output.json {
		err = writeJSON(process.Stdout, made)
	} else {
		_, err = io.WriteString(process.Stdout, made.Text())
	}
	if blocked := made.Undrainable(); err == nil && len(blocked) > 0 {
		return fmt.Errorf("node %s cannot be drained", phrase.List(blocked))
	}
	return err
}
