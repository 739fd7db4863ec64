package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/noderota/noderota/internal/cli/status"
	"github.com/noderota/noderota/internal/cli/steer"
	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/settings"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/support/progress"
)

const (
	// answerTimeout ends a command that only needs a few answers from a server that gives none.
	answerTimeout     = time.Minute
	completionTimeout = 5 * time.Second
)

const (
	selectorUsage = "the nodes with these labels, less those that take no turns"
	nowUsage      = "go first in the queue; skip the calendar, the alerts and the order of pools, and evict pods that ask to be left alone"
)

// operator is what the commands that look at or steer a roll share.
type operator struct {
	process Process
	command *cobra.Command
	cluster *clusterFlags
	where   func() (lease.Location, error)
	output  *outputFlag
}

func newOperator(process Process, command *cobra.Command, moreFormats ...string) operator {
	flags := command.Flags()
	o := operator{process, command, addClusterFlags(flags), settings.LockFlags(flags), addOutputFlag(command, moreFormats...)}
	// These locate kured's lock. They are taken, so that the agent's arguments work, but are of no use here.
	cobra.CheckErr(flags.MarkHidden("ds-name"))
	cobra.CheckErr(flags.MarkHidden("lock-annotation"))
	return o
}

// lockClient also names the context.
func (o operator) lockClient() (_ lease.Client, kubeContext string, _ error) {
	where, err := o.where()
	if err != nil {
		return lease.Client{}, "", usageError(err)
	}
	cluster, err := o.cluster.connect(o.process)
	return lease.Client{API: cluster.client, Where: where, Clock: clock.RealClock{}}, cluster.context, err
}

// allowLock is for the commands that only read. They may look at any lock that was named on purpose.
func (o operator) allowLock(ctx context.Context, client lease.Client, kubeContext string) error {
	_, err := checkLock(ctx, client)
	if errors.Is(err, errOtherLock) && slices.ContainsFunc([]string{"lock-name", "lock-namespace", "ds-namespace"}, o.command.Flags().Changed) {
		warn(o.process, phrase.Line(kubeContext)+": "+err.Error())
		return nil
	}
	return err
}

// findLock is for a command that follows one cluster.
func (o operator) findLock(ctx context.Context) (client lease.Client, kubeContext string, err error) {
	if client, kubeContext, err = o.lockClient(); err == nil {
		err = o.allowLock(ctx, client, kubeContext)
	}
	return client, kubeContext, err
}

// connect is for the commands that write.
func (o operator) connect(ctx context.Context) (lease.Client, error) {
	client, _, err := o.lockClient()
	if err != nil {
		return client, err
	}
	used, err := checkLock(ctx, client)
	if err == nil && !used {
		warn(o.process, status.NoAgents(client.Where.Namespace, client.Where.Name))
	}
	return client, err
}

// steerResult is printed as its lines, or as JSON.
type steerResult interface{ Lines() []string }

func (o operator) print(result steerResult) error {
	if o.output.json {
		return writeJSON(o.process.Stdout, result)
	}
	for _, line := range result.Lines() {
		if _, err := fmt.Fprintln(o.process.Stdout, progress.Clean(line)); err != nil {
			return err
		}
	}
	return nil
}

// steerOnce makes one change to the lock and prints its result.
func (o operator) steerOnce(change func(context.Context, lease.Client) (steerResult, error)) error {
	ctx, cancel := context.WithTimeout(o.command.Context(), answerTimeout)
	defer cancel()
	client, err := o.connect(ctx)
	if err != nil {
		return err
	}
	result, err := change(ctx, client)
	if err != nil {
		return err
	}
	return o.print(result)
}

// completeNodes offers the names of the nodes that match a label selector.
func completeNodes(process Process, flags *clusterFlags, selector string) cobra.CompletionFunc {
	return func(command *cobra.Command, given []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		_, _ = settings.Resolve(command.Flags(), process.Env, siblingFlags(command)...)
		cluster, err := flags.open(process)
		if err != nil || command.ValidateArgs(append(given, prefix)) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		names, _ := kube.List(ctx, cluster.client.CoreV1().Nodes(), kube.Filter{Labels: selector}, (*corev1.Node).GetName)
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, prefix) || slices.Contains(given, name)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// nameFlag is a pool or an id. It refuses an empty value, since an unset shell variable must not widen what a command acts on.
type nameFlag string

func (n *nameFlag) Type() string   { return "name" }
func (n *nameFlag) String() string { return string(*n) }

func (n *nameFlag) Set(text string) error {
	name, err := steer.ParseName(text)
	*n = nameFlag(name)
	return err
}

// typed reads a switch from the command line alone. Another command has a flag of its name, for which a variable or the settings file may be meant.
func (o operator) typed(name string) bool {
	on, _ := o.command.Flags().GetBool(name)
	return on && settings.OnCommandLine(o.command.Flags(), name)
}
