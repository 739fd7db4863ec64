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
		Use:   "plan [NODE... | -l SELECTOR]",
		Short: "Show in what order nodes would go, and what would block each",
		Long: `Show in what order nodes would go, and what would block each. It changes nothing.

Without node names or --selector it looks at the nodes that wait for a turn.

Exit codes: 0 every node can be drained, 1 one cannot or the cluster cannot be read, 2 bad usage.`,
		Example: `  noderota plan
  noderota plan node-1 node-2
  noderota plan --selector pool=apps -o json
  noderota plan --selector pool=old --retire`,
		Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, names []string) error {
			if err := f.parse(names, command.Flags().Changed("selector")); err != nil {
				return usageError(err)
			}
			return f.run(command.Context(), process)
		},
	}
	flags := command.Flags()
	f.cluster, f.output, f.lock = addClusterFlags(flags), addOutputFlag(command), config.LockFlags(flags)
	command.ValidArgsFunction = completeNodes(process, f.cluster, "")
	flags.BoolVar(&f.request.DiscardLocalData, "discard-local-data", false, "with --retire, plan as if local PersistentVolumes may be lost")
	flags.StringVarP(&f.selector, "selector", "l", "", "labels of the nodes to plan for")
	flags.BoolVar(&f.request.Retire, "retire", false, "plan for noderota drain of these nodes, not for reboots")
	flags.StringArrayVar(&f.quorum, "quorum", nil, "guard KIND/NAMESPACE/NAME[=N|N%|majority] in place of the agents' list; repeatable")
	flags.BoolVar(&f.request.All, "all", false, fmt.Sprintf("check the pods of every waiting node, and not only of the first %d", plan.MostChecked))
	flags.BoolVar(&f.request.Surge, "surge", false, "plan as if every lone replica were surged")
	return command
}

func (f *planFlags) parse(names []string, hasSelector bool) (err error) {
	if hasSelector || len(names) > 0 {
		if f.request.Group, err = parseGroup(names, f.selector); err != nil {
			return err
		}
	} else if f.request.Retire {
		return errors.New("--retire: it needs --selector or node names")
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
	if _, err := checkLock(ctx, lease.Client{API: cluster.client, Where: f.request.Lock}); errors.Is(err, errOtherLock) {
		warn(process, err.Error())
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
