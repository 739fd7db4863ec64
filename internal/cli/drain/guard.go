package drain

import (
	"context"
	"fmt"
	"slices"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/drain"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
)

// guard lets one node's drain evict, for one pass.
type guard struct {
	run    *run
	member *member
	nodes  []node.Summary
}

// MayEvict checks the gates and takes the place in one compare-and-swap. So an empty node needs no
// place, and one that expired during an outage is taken anew before the next eviction.
func (g *guard) MayEvict(ctx context.Context) drain.Permit {
	r, m := g.run, g.member
	var verdict gate.Verdict
	place := r.place
	err := r.lock.Update(ctx, func(state *lock.State) error {
		verdict, place = g.judge(ctx, state)
		return nil
	})
	if err != nil {
		// The write may have landed.
		if r.place == "" {
			r.place = place
		}
		return drain.Permit{Reason: "cannot use the lock: " + err.Error()}
	}
	if place != r.place {
		r.place, r.renewed = place, r.clock.Now()
	}
	if !verdict.Open && verdict.Scope != gate.Everyone && place != m.Name {
		m.gaveWayAt = r.clock.Now()
	}
	for _, warning := range verdict.Warnings {
		r.warn(warning)
	}
	verdict = verdict.Standing()
	if !m.Ready && verdict.Block.Gate == turn.GateQuorum {
		// Its pods count for nothing, and are replaced only once they are released or evicted.
		verdict.Surge = DrainOptions(m.Name, r.Drain, r.settings).SurgeWorkloads
	}
	r.gateIsHot = r.gateIsHot || !verdict.Open
	return drain.Permit{Open: verdict.Open, Reason: verdict.Block.Reason, Surge: verdict.Surge}
}

// judge returns the verdict, and the node whose place is ours once state has been written.
func (g *guard) judge(ctx context.Context, state *lock.State) (gate.Verdict, string) {
	r, m, now := g.run, g.member, g.run.clock.Now().UTC()
	// Judged on a copy: it is for the agents to write failures down, and to report them.
	c := gate.Case{Self: m.Summary, Lock: state.Clone(), Settings: r.settings, Now: now, AlwaysSurge: true}
	c.Lock.Expire(now)
	if r.IgnorePause {
		c.Lock.Pause = lock.Pause{}
	}
	holder, held := c.Lock.Holder(m.Name)
	sources := NewSources(r.client, g.nodes, r.settings, now)
	switch {
	case held && holder.Owner == r.owner:
		return g.pauseAndQuorum(ctx, c, sources), m.Name
	case held && holder.Failure == "":
		return gate.Verdict{Block: turn.Block{Gate: turn.GateLock, Reason: heldByOthers(holder)}}, r.place
	case held || !m.Ready:
		// The node is out already.
		return g.pauseAndQuorum(ctx, c, sources), r.place
	}
	// One write gives up the last node's place and takes this one's, so that no roll cuts in.
	r.release(state)
	r.release(&c.Lock)
	verdict := g.admit(ctx, c, sources)
	if !verdict.Open {
		return verdict, ""
	}
	state.Put(lock.Holder{Node: m.Name, UID: m.UID, Kind: lock.Retire, Owner: r.owner, Since: now, Renewed: now, TTL: r.PlaceTTL})
	return verdict, m.Name
}

func heldByOthers(holder lock.Holder) string {
	if holder.Kind == lock.Retire {
		return "another `noderota drain` holds this node's place in the lock; if it was killed, the place expires after " + holder.TTL.String()
	}
	return "the node's agent still holds the lock"
}

func (g *guard) admit(ctx context.Context, c gate.Case, sources *Sources) gate.Verdict {
	for _, failed := range c.Lock.Failed() {
		if g.run.members[failed.Node] != nil {
			c.Settings.MaxFailedNodes++
		}
	}
	if verdict := gate.Room(c, g.nodes); !verdict.Open {
		return verdict
	}
	if verdict := gate.Kured(ctx, c, sources); !verdict.Open {
		return verdict
	}
	// A failed node of the group will never come back to make room for another zone's.
	present := slices.DeleteFunc(slices.Clone(g.nodes), func(n node.Summary) bool { return n.Retiring && g.run.hasFailed(n, c.Lock) })
	if verdict := gate.Company(c, present); !verdict.Open {
		return verdict
	}
	return Quorum(ctx, c, sources)
}

func (g *guard) pauseAndQuorum(ctx context.Context, c gate.Case, sources *Sources) gate.Verdict {
	if verdict := gate.Pause(c.Lock.Pause, c.Now); !verdict.Open {
		return verdict
	}
	return Quorum(ctx, c, sources)
}

// Quorum is stricter than a reboot's. That is waived for a workload that no other node can run,
// since its node comes back; this one does not.
func Quorum(ctx context.Context, c gate.Case, sources gate.Workloads) gate.Verdict {
	nodes, err := sources.Nodes(ctx)
	if err != nil {
		return gate.Unreadable(turn.GateQuorum, "the nodes", err)
	}
	for _, guarded := range c.Settings.Gates.Quorum {
		status, err := sources.Workload(ctx, guarded.Workload)
		here := slices.ContainsFunc(status.Pods, func(pod workload.Pod) bool { return pod.Node == c.Self.Name && !pod.Terminating })
		if err == nil && here && status.Ref.Kind != workload.DaemonSet && !gate.RunsElsewhere(c, status.Placement, nodes) {
			name := guarded.Workload.String()
			return gate.Verdict{Scope: gate.ThisNode, Block: turn.Block{Gate: turn.GateQuorum, Subject: name, Reason: name + " is guarded, and no node that stays can run it"}}
		}
	}
	return gate.Quorum(ctx, c, sources)
}

// IsOut counts the whole group: a replacement that lands there would have to move again.
func (g *guard) IsOut(name string) bool {
	i := slices.IndexFunc(g.nodes, func(n node.Summary) bool { return n.Name == name })
	return i >= 0 && (g.nodes[i].Leaving || g.nodes[i].IsOut())
}

func (g *guard) RunsElsewhere(_ context.Context, placement workload.Placement) (bool, error) {
	return gate.RunsElsewhere(gate.Case{Self: g.member.Summary}, placement, g.nodes), nil
}

func (r *run) release(state *lock.State) {
	state.Holders = slices.DeleteFunc(state.Holders, func(h lock.Holder) bool { return h.Kind == lock.Retire && h.Owner == r.owner })
}

// keepPlace renews the place while its node is drained, and frees it once no healthy node is left to take it.
func (r *run) keepPlace(ctx context.Context) error {
	if r.place == "" {
		return nil
	}
	now := r.clock.Now().UTC()
	m := r.members[r.place]
	inUse := m != nil && m.state == Draining && m.Ready
	r.wakeAt(now.Add(r.PlaceTTL / 6))
	if healthy, _ := r.unfinished(); len(healthy) > 0 && now.Sub(r.renewed) < r.PlaceTTL/3 {
		return nil
	}
	kept := false
	err := r.lock.Update(ctx, func(state *lock.State) error {
		holder, held := state.Holder(r.place)
		// A place that has expired may have been counted as free.
		if kept = inUse && held && holder.Owner == r.owner && holder.Trouble(now) == ""; kept {
			holder.Renewed = now
			state.Put(holder)
		} else {
			r.release(state)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("renewing the lock: %w", err)
	}
	if r.renewed = now; !kept {
		r.place = ""
	}
	return nil
}
