package gate

import (
	"context"
	"fmt"
	"slices"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

// Quorum tells whether every guarded workload has enough ready pods on nodes that stay.
// An open verdict with Surge lets the node take its turn, but not yet evict: see Standing.
func Quorum(ctx context.Context, c Case, sources Workloads) Verdict {
	result := open()
	for _, guard := range c.Settings.Gates.Quorum {
		result = result.and(quorumOf(ctx, c, guard, sources))
	}
	return result
}

// Standing closes a verdict whose quorum is still to be made by surge.
func (v Verdict) Standing() Verdict {
	if v.Open && len(v.Surge) > 0 {
		name := v.Surge[0].String()
		v.Open, v.Block = false, turn.Block{Gate: turn.GateQuorum, Subject: name, Reason: name + " has its quorum once a replacement is ready on another node"}
	}
	return v
}

func quorumOf(ctx context.Context, c Case, guard policy.Quorum, sources Workloads) Verdict {
	name := guard.Workload.String()
	status, err := sources.Workload(ctx, guard.Workload)
	switch {
	case err != nil:
		verdict := Unreadable(turn.GateQuorum, name, err)
		verdict.Block.Subject = name
		return verdict
	case status.Missing:
		return closed(Everyone, turn.GateQuorum, name, name+" is guarded by --quorum, but does not exist")
	case !status.Observed:
		return closed(Everyone, turn.GateQuorum, name, "the controller of "+name+" has not seen its latest spec")
	}
	count := countPods(c, status)
	needed := guard.Needed(count.replicas)
	if count.elsewhere >= needed {
		return open()
	}
	nodes, err := sources.Nodes(ctx)
	if err != nil {
		return Unreadable(turn.GateQuorum, "the nodes", err)
	}
	if !count.anyElsewhere && !RunsElsewhere(c, status.Placement, nodes) {
		return Verdict{Open: true, Warnings: []string{"no other node could run " + name + ", so its quorum is waived"}}
	}
	scope := Everyone
	if count.here > 0 && count.elsewhere+count.here >= needed {
		scope = ThisNode
		if c.surges(status) && slices.ContainsFunc(nodes, func(n node.Summary) bool { return c.takesPods(n) && status.Placement.Admits(n.Site) }) {
			return Verdict{Open: true, Surge: []workload.Ref{guard.Workload}}
		}
	}
	reason := fmt.Sprintf("%s needs %d ready on other nodes and has %d", name, needed, count.elsewhere)
	verdict := closed(scope, turn.GateQuorum, name, reason+firstFault(c, status))
	verdict.RecheckAt = status.RecheckAt
	return verdict
}

// RunsElsewhere tells whether another node could run a pod, now or after a passing trouble.
// A node that is out may carry any taint for a while, so only its labels count.
func RunsElsewhere(c Case, placement workload.Placement, nodes []node.Summary) bool {
	return slices.ContainsFunc(nodes, func(n node.Summary) bool {
		passing := !n.Ready || c.Lock.Holds(n.Name)
		return n.Name != c.Self.Name && !n.Leaving && (placement.Admits(n.Site) || (passing && placement.Selects(n.Site)))
	})
}

type podCount struct {
	// here and elsewhere count ready pods of the current revision; those on other holders are in neither.
	here, elsewhere int
	// anyElsewhere says that another node has a pod, in whatever state.
	anyElsewhere bool
	// replicas is what a percentage or a majority is taken of.
	replicas int
}

func countPods(c Case, status workload.Status) podCount {
	count := podCount{replicas: status.Desired}
	for _, name := range status.ReadyNodes() {
		if name == c.Self.Name {
			count.here++
		} else if !c.Lock.Holds(name) {
			count.elsewhere++
		}
	}
	count.anyElsewhere = slices.ContainsFunc(status.Pods, func(p workload.Pod) bool { return p.Node != "" && p.Node != c.Self.Name })
	if status.Ref.Kind == workload.DaemonSet && status.Placement.Admits(c.Self.Site) {
		count.replicas = max(0, count.replicas-1)
	}
	return count
}

func (c Case) surges(status workload.Status) bool {
	asked := c.AlwaysSurge || status.WantsSurge || (c.Settings.Drain.Surge && status.SuitsLoneSurge)
	return asked && status.Ref.Kind == workload.Deployment
}

func firstFault(c Case, status workload.Status) string {
	for _, pod := range status.Pods {
		if pod.Current && !pod.Ready && !pod.Terminating && pod.Node != c.Self.Name && pod.Reason != "" {
			return fmt.Sprintf("; pod %s: %s", pod.Name, pod.Reason)
		}
	}
	if status.Desired == 0 {
		return "; it is scaled to zero"
	}
	return ""
}
