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

A short-lived DaemonSet, the puller, pulls the images. It is removed however the command ends.
The command lists the nodes that are NotReady, being removed, not selected or tainted, and
does not wait for them.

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
	flags.StringArrayVar(&f.From, "from", nil, "pull the images of this workload (KIND/NAME), with its pull secrets, onto the nodes that can run it; repeatable")
	flags.StringVar(&f.FromNodes, "from-nodes", "", "pull the images of the pods that a drain would move off the nodes that match this label selector")
	flags.StringVarP(&f.Selector, "selector", "l", "", "pull only onto the nodes that match this label selector")
	flags.StringArrayVar(&f.Tolerate, "tolerate", nil, "also pull onto nodes with this taint: KEY[=VALUE][:EFFECT], or all; repeatable")
	flags.StringArrayVar(&f.PullSecrets, "pull-secret", nil, "image pull Secret for the named images, in the namespace of -n; repeatable")
	flags.StringVar(&f.PullPolicy, "pull-policy", "", "IfNotPresent (the default), or Always if a tag now points to another image")
	flags.StringVar(&f.IdleImage, "idle-image", "", "noderota's own image, which the puller needs; by default that of the installed agents")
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
