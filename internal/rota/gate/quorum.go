package gate

import (
	"fmt"
	"slices"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

// quorumStands tells whether every guarded workload has enough ready pods on nodes that stay.
func quorumStands(c Case) Verdict {
	result := open()
	for _, guard := range c.Policy.Gates.Quorum {
		verdict := quorumOf(c, guard)
		for i := range verdict.Stops {
			verdict.Stops[i].Subject = guard.Workload.String()
		}
		result = result.and(verdict)
	}
	return result
}

func quorumOf(c Case, guard policy.Quorum) Verdict {
	name := guard.Workload.String()
	status, err := c.Workload(guard.Workload)
	switch {
	case err != nil:
		return unreadable(name, err)
	case status.Missing:
		return closed(name, name+" is guarded by --quorum, but does not exist").stopping(Everyone).lasting(true)
	case !status.Observed:
		return closed(name, "the controller of "+name+" has not seen its latest spec").stopping(Everyone)
	}
	nodes, err := c.Nodes()
	if err != nil {
		return unreadable("the nodes", err)
	}
	count := countPods(c, status, nodes)
	needed := guard.Needed(count.replicas)
	pinned := !RunsElsewhere(c, status.Placement, nodes)
	switch {
	case c.Purpose == Retirement && pinned && count.placedHere > 0 && status.Ref.Kind != workload.DaemonSet:
		// A reboot's quorum would be waived, since its node comes back. This one does not.
		return closed(name, name+" is guarded, and no node that stays can run it").lasting(true)
	case count.elsewhere >= needed:
		return open()
	case pinned && !count.anyElsewhere:
		return Verdict{Warnings: []turn.Block{{Subject: name, Reason: "no other node could run " + name + ", so its quorum is waived"}}}
	}
	scope := Everyone
	if count.here > 0 && count.elsewhere+count.here >= needed {
		scope = ThisNode
		if c.surges(status) && slices.ContainsFunc(nodes, func(n node.Summary) bool { return c.takesPods(n) && status.Placement.Admits(n.Site) }) {
			return Verdict{Surge: []workload.Ref{guard.Workload}}
		}
	}
	reason := fmt.Sprintf("%s needs %d ready on other nodes and has %d", name, needed, count.elsewhere)
	return closed(name, reason+firstFault(c, status)).stopping(scope).lasting(c.isOutOfReach(guard, status, count)).until(status.RecheckAt)
}

// RunsElsewhere tells whether another node could run a pod, now or after a passing trouble.
// A node that is out may carry any taint for a while, so only its labels count.
func RunsElsewhere(c Case, placement workload.Placement, nodes []node.Summary) bool {
	return slices.ContainsFunc(nodes, func(n node.Summary) bool {
		passing := !n.Ready || c.Lock.IsOut(n)
		return n.Name != c.Self.Name && !n.Leaving && (placement.Admits(n.Site) || (passing && placement.Selects(n.Site)))
	})
}

type podCount struct {
	// here and elsewhere count ready pods of the current revision; those on other nodes that do not stay are in neither.
	here, elsewhere int
	// placedHere counts this node's pods in whatever state, and anyElsewhere says that another node has one.
	placedHere   int
	anyElsewhere bool
	// replicas is what a percentage or a majority is taken of.
	replicas int
}

func countPods(c Case, status workload.Status, nodes []node.Summary) podCount {
	var out []string
	for _, n := range nodes {
		// A retirement moves its nodes one by one, so the pods on those that it has yet to drain still serve.
		// They also do for a turn that has begun, since the retirement waits for its end.
		awaitsRetirement := (c.Purpose == Retirement || c.Lock.Holds(c.Self.Name)) && n.Retiring && !n.Drained && !c.Lock.IsOut(n)
		if !c.Lock.Stays(n) && !awaitsRetirement {
			out = append(out, n.Name)
		}
	}
	count := podCount{replicas: status.Desired}
	for _, pod := range status.Pods {
		isHere := pod.Node == c.Self.Name
		switch {
		case pod.Serves() && isHere:
			count.here++
		case pod.Serves() && !slices.Contains(out, pod.Node):
			count.elsewhere++
		}
		if isHere && !pod.Terminating && !pod.Detached {
			count.placedHere++
		}
		count.anyElsewhere = count.anyElsewhere || (pod.Node != "" && !isHere)
	}
	if status.Ref.Kind == workload.DaemonSet && status.Placement.Admits(c.Self.Site) {
		count.replicas = max(0, count.replicas-1)
	}
	return count
}

// isOutOfReach reports a quorum that would be short even with every pod ready.
func (c Case) isOutOfReach(guard policy.Quorum, status workload.Status, count podCount) bool {
	others := status.Desired - count.placedHere
	switch {
	case status.Ref.Kind == workload.DaemonSet:
		return guard.Needed(others) > others
	case c.Purpose == Retirement && status.Ref.Kind == workload.Deployment:
		return guard.Needed(status.Desired) > status.Desired
	}
	return guard.Needed(status.Desired) > others
}

// surges is true for every guarded Deployment in a retirement.
func (c Case) surges(status workload.Status) bool {
	asked := c.Purpose == Retirement || status.WantsSurge || (c.Policy.Drain.Surge && status.SuitsLoneSurge)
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
