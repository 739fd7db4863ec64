// Package plan foresees what would block each node's drain. It only reads.
package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	retire "github.com/noderota/noderota/internal/cli/drain"
	"github.com/noderota/noderota/internal/cli/look"
	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/drain"
	"github.com/noderota/noderota/internal/rota"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
)

// Request says what to plan.
type Request struct {
	// Group is zero for the nodes that wait for a turn.
	Group retire.Group
	// Retire judges as `noderota drain` would, and not as the agents.
	Retire bool
	Lock   lease.Location
	// Quorum replaces the agents' published one, unless it is empty.
	Quorum []policy.Quorum
	Surge  bool
	// DiscardLocalData is that of `noderota drain`.
	DiscardLocalData bool
	// All checks the pods of every waiting node, and not only of the first MostChecked. A Group is always checked whole.
	All bool
}

// Plan lists the nodes in the order in which they would go.
type Plan struct {
	// Findings concern every node.
	Findings []Finding `json:"findings"`
	Nodes    []Node    `json:"nodes"`
}

// Node is one node's drain.
type Node struct {
	Name string `json:"name"`
	// Pods is how many would be evicted.
	Pods      int       `json:"pods"`
	Drainable bool      `json:"drainable"`
	Findings  []Finding `json:"findings"`
	// Unchecked says that its pods were not read. Then Pods is 0, and Drainable goes by the Node alone.
	Unchecked bool `json:"unchecked,omitempty"`
}

// Finding is one thing to know beforehand.
type Finding struct {
	Severity Severity `json:"severity"`
	// Kind is a gate's name, or one of the kinds in pods.go.
	Kind    string `json:"kind"`
	Subject string `json:"subject,omitempty"`
	Message string `json:"message"`
}

// Severity says what a finding does to the drain.
type Severity string

const (
	// Blocks stays until somebody changes something.
	Blocks Severity = "blocks"
	// Waits holds the node now, and may pass.
	Waits Severity = "waits"
	// Warns holds nothing.
	Warns Severity = "warns"
)

// Undrainable names the nodes that a finding blocks.
func (p Plan) Undrainable() []string {
	var names []string
	for _, n := range p.Nodes {
		if !n.Drainable {
			names = append(names, n.Name)
		}
	}
	return names
}

// planner holds one look at the cluster.
type planner struct {
	Request
	client kubernetes.Interface
	now    time.Time
	nodes  []node.Summary
	// chosen is in the plan's order.
	chosen    []node.Summary
	lock      lock.State
	settings  policy.Policy
	hasAgents bool
	sources   gate.Sources
	workloads workloads
	// localClaims are read only for a retirement.
	localClaims []retire.LocalClaim
}

// Make reads the cluster and judges each node as if it went now.
func (request Request) Make(ctx context.Context, client kubernetes.Interface, clk clock.PassiveClock) (Plan, error) {
	p := &planner{Request: request, client: client, now: clk.Now()}
	if err := p.read(ctx, lease.Client{API: client, Where: request.Lock, Clock: clk}); err != nil {
		return Plan{}, err
	}
	checked := p.chosen
	if p.Group.IsZero() && !p.All {
		checked = checked[:min(len(checked), MostChecked)]
	}
	pods, err := podsOn(ctx, client, checked)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Findings: p.commonFindings(), Nodes: make([]Node, len(p.chosen))}
	for i, n := range p.chosen {
		if i >= len(checked) {
			plan.Nodes[i] = judged(Node{Name: n.Name, Unchecked: true}, p.reportedFindings(n))
		} else if plan.Nodes[i], err = p.planNode(n, pods[n.Name]); err != nil {
			return Plan{}, err
		}
	}
	if left := len(p.chosen) - len(checked); left > 0 {
		const format = "pods, PDBs and quorums were checked for the first %d nodes, and not for the other %d; --all checks every node"
		plan.Findings = append(plan.Findings, Finding{Severity: Warns, Kind: kindUnchecked, Message: fmt.Sprintf(format, len(checked), left)})
	}
	return plan, nil
}

func (p *planner) read(ctx context.Context, locks lease.Client) (err error) {
	if p.nodes, err = kube.List(ctx, p.client.CoreV1().Nodes(), kube.Filter{}, node.Summarize); err != nil {
		return fmt.Errorf("listing the nodes: %w", err)
	}
	state, held, err := locks.Read(ctx)
	if err != nil {
		return err
	}
	if p.settings, p.hasAgents, err = lease.PolicyOf(held); err != nil {
		return err
	}
	p.lock, p.settings = state, lease.PolicyForCommand(p.settings, p.hasAgents, p.Lock, p.Quorum)
	p.lock.Expire(p.now)
	p.settings.Drain.Surge = p.settings.Drain.Surge || p.Surge
	if missing := p.Group.Unmatched(p.nodes); !missing.IsZero() {
		return fmt.Errorf("%s: %w %q", missing.Setting(), ErrNoMatch, missing)
	}
	p.choose()
	if p.Retire && !p.DiscardLocalData {
		if p.localClaims, err = retire.LocalClaims(ctx, p.client, p.Group, p.nodes); err != nil {
			return err
		}
	}
	p.sources = look.Once(ctx, p.client, p.nodes, p.settings, p.now)
	if len(p.chosen) > 0 {
		p.workloads, err = readWorkloads(ctx, p.client)
	}
	return err
}

func (p *planner) choose() {
	for i, n := range p.nodes {
		if p.Group.IsZero() && n.Waits() && p.lock.Owns(n) || p.Group.Has(n) {
			p.nodes[i].Leaving, p.nodes[i].Retiring = n.Leaving || p.Retire, n.Retiring || p.Retire
			p.chosen = append(p.chosen, p.nodes[i])
		}
	}
	if p.Retire {
		// The group queues as one, and takes its nodes by name, the healthy ones first.
		unready := slices.DeleteFunc(slices.Clone(p.chosen), func(n node.Summary) bool { return n.Ready })
		p.chosen = append(slices.DeleteFunc(p.chosen, func(n node.Summary) bool { return !n.Ready }), unready...)
		return
	}
	p.chosen = rota.Order(p.chosen, p.lock, p.nodes, p.settings)
}

func (p *planner) planNode(n node.Summary, pods []*corev1.Pod) (Node, error) {
	options := drain.Options{Node: n.Name, Settings: p.settings.Drain}
	if p.Retire {
		options = retire.DrainOptions(n.Name, policy.Drain{}, p.settings)
	}
	leaving, err := drain.Choose(pods, options.Settings)
	if err != nil {
		return Node{}, err
	}
	findings := p.ownFindings(n, pods, len(leaving))
	for _, pod := range leaving {
		findings = append(findings, p.podFindings(n, pod, leaving, options)...)
	}
	return judged(Node{Name: n.Name, Pods: len(leaving)}, findings), nil
}

func judged(n Node, findings []Finding) Node {
	n.Findings = tidy(findings)
	n.Drainable = !slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity == Blocks })
	return n
}

// tidy puts the gravest first, and says each thing once.
func tidy(findings []Finding) []Finding {
	order := []Severity{Blocks, Waits, Warns}
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.Severity), slices.Index(order, b.Severity)), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(findings)
}

func (p *planner) caseOf(n node.Summary) gate.Case {
	c := gate.Case{Self: n, Purpose: gate.Reboot, Lock: p.lock, Policy: p.settings, Now: p.now, Sources: p.sources}
	if p.Retire {
		c.Purpose = gate.Retirement
	}
	return c
}
