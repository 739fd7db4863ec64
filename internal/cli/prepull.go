package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/noderota/noderota/internal/prepull"
)

type prepullFlags struct {
	prepull.Arguments
	cluster *clusterFlags
	output  *outputFlag
}

func newPrepullCommand(process Process) *cobra.Command {
	f := &prepullFlags{}
	command := &cobra.Command{
		Use:   "prepull [IMAGE...]",
		Short: "Pull images onto nodes and wait until they are there",
		Long: `Pull images onto nodes and wait until they are there.

A short-lived DaemonSet does the pulling, and is removed however the command ends.
Nodes that are not Ready, being removed or not eligible are named and not waited for.

Exit codes: 0 pulled, 1 failed, 2 bad usage, 3 timed out, 130 interrupted.`,
		Example: `  noderota prepull shop/web:2.4 shop/worker:2.4 --selector pool=apps
  noderota prepull --from deployment/web -n shop
  noderota prepull --from-nodes pool=old --selector pool=new --timeout 20m`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, images []string) error {
			f.Images = images
			return f.run(command.Context(), process)
		},
	}
	flags := command.Flags()
	f.cluster, f.output = addClusterFlags(flags), addOutputFlag(command)
	flags.StringArrayVar(&f.From, "from", nil, "take the images, pull secrets and placement of this KIND/NAME; repeatable")
	flags.StringVar(&f.FromNodes, "from-nodes", "", "take the images of the pods that a drain of the nodes with these labels would move")
	flags.StringVarP(&f.Selector, "selector", "l", "", "pull only onto the nodes with these labels")
	flags.StringArrayVar(&f.Tolerate, "tolerate", nil, "also pull onto nodes with this taint: KEY[=VALUE][:EFFECT], or all; repeatable")
	flags.StringArrayVar(&f.PullSecrets, "pull-secret", nil, "Secret in the namespace with which to pull the named images; repeatable")
	flags.StringVar(&f.PullPolicy, "pull-policy", "", "IfNotPresent (the default), or Always for a tag that has moved")
	flags.StringVar(&f.IdleImage, "idle-image", "", "noderota's image; default: that of the installed agents")
	flags.DurationVar(&f.Timeout, "timeout", 10*time.Minute, "how long to wait")
	flags.StringVar(&f.PodTemplate, "pod-template", "", "the whole puller pod, as YAML or JSON text; the chart's hook uses it")
	flags.StringVar(&f.Job, "job", "", "the Job that runs this command: the puller takes its name and is deleted with it")
	return command
}

func (f *prepullFlags) run(ctx context.Context, process Process) error {
	cluster, err := f.cluster.connect(process)
	if err != nil {
		return err
	}
	request, err := f.Parse(cluster.namespace)
	if err != nil {
		return usageError(err)
	}
	result, err := request.Run(ctx, cluster.client, clock.RealClock{}, f.output.view(process))
	if f.output.json && result.Outcome != "" {
		err = errors.Join(err, writeJSON(process.Stdout, result))
	}
	switch {
	case errors.Is(err, prepull.ErrNoIdleImage):
		return usageError(err)
	case errors.Is(err, prepull.ErrTimedOut), errors.Is(err, context.DeadlineExceeded):
		return timeoutError(err)
	}
	return err
}
