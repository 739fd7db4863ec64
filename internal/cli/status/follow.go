package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/cli/progress"
	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/workload"
)

const (
	// Ages grow, and pauses, windows and deadlines end, without any change in the cluster.
	redrawInterval = time.Second
	// restPerNode keeps a large cluster's stream of changes from taking a whole core.
	restPerNode = 50 * time.Microsecond
)

// Follower gets the facts as they change.
type Follower struct {
	// Saw, if set, gets every version of every Node, on another goroutine. Look may skip versions.
	Saw func(Sighting)
	// Look returns true to stop. During an outage it gets the last facts, with the cause.
	Look func(facts Facts, outage error) (done bool)
}

// Run ends without an error when Look is done or ctx ends. It fails only if its first reading does.
func (f Follower) Run(ctx context.Context, client lease.Client) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changed := kube.NewSignal()
	nodes := kube.Watch(ctx, client.API.CoreV1().Nodes(), kube.Filter{}, f.see, changed.Raise)
	leases := kube.Watch(ctx, client.API.CoordinationV1().Leases(client.Where.Namespace), kube.Named(client.Where.Name),
		kube.Whole[*coordinationv1.Lease], changed.Raise)
	agents := kube.NewOnDemand(ctx, func(ctx context.Context, ref workload.Ref) *workload.Follower {
		return workload.Follow(ctx, client.API, ref, changed.Raise)
	})
	ticker := time.NewTicker(redrawInterval)
	defer ticker.Stop()
	facts, loaded := Facts{Where: client.Where}, false
	for ctx.Err() == nil {
		err := facts.refresh(nodes, leases)
		facts.followAgents(agents, client.Clock.Now())
		switch {
		case errors.Is(err, kube.ErrLoading), ctx.Err() != nil:
		case err != nil && !loaded:
			return err
		case f.Look(facts, err):
			return nil
		default:
			loaded = true
			time.Sleep(time.Duration(len(facts.Nodes)) * restPerNode)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-ticker.C:
		}
	}
	return nil
}

func (f Follower) see(n *corev1.Node) Sighting {
	sighting := See(n)
	if f.Saw != nil {
		f.Saw(sighting)
	}
	return sighting
}

func (f *Facts) refresh(nodes *kube.Mirror[Sighting], leases *kube.Mirror[*coordinationv1.Lease]) error {
	lease, _, err := leases.Get(f.Where.Namespace, f.Where.Name)
	if err != nil {
		return fmt.Errorf("watching Lease %s/%s: %w", f.Where.Namespace, f.Where.Name, err)
	}
	sightings, err := nodes.Items()
	if err != nil {
		return fmt.Errorf("watching the nodes: %w", err)
	}
	f.Lease, f.Nodes = lease, sightings
	return nil
}

// followAgents skips the checks on their pods for as long as those cannot be read.
func (f *Facts) followAgents(agents *kube.OnDemand[workload.Ref, *workload.Follower], now time.Time) {
	defer agents.Sweep()
	f.AgentOn = nil
	if rules, _, _ := lease.PolicyOf(f.Lease); rules.Agents != (workload.Ref{}) {
		if status, err := agents.Get(rules.Agents).Status(now); err == nil {
			f.AgentOn = status.Presences()
		}
	}
}

// NoteOutage marks the report as old, if there is an outage.
func (r *Report) NoteOutage(outage error) {
	if outage != nil {
		r.Warnings = append(r.Warnings, "this may be out of date: "+kube.Cause(outage))
	}
}

// Watch is `status --watch`: it shows the roll on view until ctx ends.
func Watch(ctx context.Context, client lease.Client, view *progress.View, choice Choice) error {
	return Follower{Look: func(facts Facts, outage error) bool {
		report := Build(facts, client.Clock.Now(), choice)
		report.NoteOutage(outage)
		view.Show(report.Rows(view.IsTerminal()))
		return false
	}}.Run(ctx, client)
}
