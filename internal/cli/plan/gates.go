package plan

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	retire "github.com/noderota/noderota/internal/cli/drain"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

// ErrNoMatch marks a selector that selects no node.
var ErrNoMatch = errors.New("no node matches")

func findingsOf(severity Severity, verdicts ...gate.Verdict) []Finding {
	findings := []Finding{}
	for _, verdict := range verdicts {
		if block := verdict.Block; !verdict.Open {
			findings = append(findings, Finding{severity, string(block.Gate), block.Subject, block.Reason})
		}
	}
	return findings
}

func (p *planner) commonFindings(ctx context.Context) []Finding {
	c := p.caseOf(node.Summary{})
	c.Lock = p.lock
	if p.Retire {
		for _, n := range p.chosen {
			if holder, _ := p.lock.Holder(n.Name); holder.Failure != "" {
				c.Settings.MaxFailedNodes++
			}
		}
	}
	findings := findingsOf(Waits, gate.Room(c, p.nodes), gate.Kured(ctx, c, p.sources))
	switch {
	case p.Retire:
	case !p.hasAgents:
		findings = append(findings, Finding{Severity: Warns, Kind: string(turn.GateLock),
			Message: "no agent has published its settings on Lease " + p.Lock.Namespace + "/" + p.Lock.Name + ", so their gates are not checked"})
	default:
		findings = append(findings, findingsOf(Waits, gate.Window(p.settings.Gates.Calendar, p.now), gate.Health(c, p.nodes))...)
		findings = append(findings, p.alertFindings()...)
	}
	return findings
}

// alertFindings repeats what the next node's agent has seen, since only agents can ask the sources.
func (p *planner) alertFindings() []Finding {
	if block := p.lock.Next.Blocked; block.Gate == turn.GateAlerts {
		return findingsOf(Waits, gate.Verdict{Block: block})
	}
	if len(p.settings.AlertSources) == 0 {
		return nil
	}
	return []Finding{{Severity: Warns, Kind: string(turn.GateAlerts), Message: "the agents will also ask " + strings.Join(p.settings.AlertSources, ", ")}}
}

func (p *planner) ownFindings(n node.Summary, pods []*corev1.Pod, leaving int) []Finding {
	if p.Retire {
		return p.retireFindings(n, leaving)
	}
	c := p.caseOf(n)
	// The window is among the common findings.
	c.Settings.Gates = policy.Gates{BlockingPods: p.settings.Gates.BlockingPods}
	return findingsOf(Waits, gate.Own(c, func() ([]*corev1.Pod, error) { return pods, nil }))
}

func (p *planner) retireFindings(n node.Summary, leaving int) []Finding {
	switch {
	case !slices.ContainsFunc(p.nodes, func(other node.Summary) bool { return !other.Leaving }):
		return []Finding{{Blocks, string(turn.GateNodeHealth), n.Name, "no node would be left"}}
	case !n.Ready && leaving > 0:
		return []Finding{{Blocks, string(turn.GateNodeHealth), n.Name, "the node is NotReady, so its pods cannot stop; delete the Node once its machine is off"}}
	}
	return nil
}

func (p *planner) quorumFindings(ctx context.Context, n node.Summary) (findings []Finding) {
	check := gate.Quorum
	if p.Retire {
		check = retire.Quorum
	}
	for _, guard := range p.settings.Gates.Quorum {
		c := p.caseOf(n)
		c.Settings.Gates.Quorum = []policy.Quorum{guard}
		verdict := check(ctx, c, p.sources)
		for _, warning := range verdict.Warnings {
			findings = append(findings, Finding{Warns, string(turn.GateQuorum), guard.Workload.String(), warning})
		}
		severity := Waits
		if status, err := p.sources.Workload(ctx, guard.Workload); err == nil && !verdict.Open && p.isOutOfReach(c, guard, status) {
			severity = Blocks
		}
		findings = append(findings, findingsOf(severity, verdict)...)
	}
	return findings
}

// isOutOfReach reports a quorum that would be short even with every pod ready.
func (p *planner) isOutOfReach(c gate.Case, guard policy.Quorum, status workload.Status) bool {
	here := 0
	for _, pod := range status.Pods {
		if pod.Node == c.Self.Name && !pod.Terminating && !pod.Detached {
			here++
		}
	}
	switch {
	case status.Missing:
		return true
	case status.Ref.Kind == workload.DaemonSet:
		return guard.Needed(status.Desired-here) > status.Desired-here
	case p.Retire && here > 0 && !gate.RunsElsewhere(c, status.Placement, p.nodes):
		return true
	case p.Retire && status.Ref.Kind == workload.Deployment:
		return guard.Needed(status.Desired) > status.Desired
	}
	return guard.Needed(status.Desired) > status.Desired-here
}
