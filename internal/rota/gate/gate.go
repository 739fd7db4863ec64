// Package gate answers one question: may this node go now?
package gate

import (
	"context"
	"fmt"
	"time"

	"github.com/noderota/noderota/internal/agent/alerts"
	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

// Verdict is closed at its zero value, so an unread gate lets no node go.
type Verdict struct {
	Open  bool
	Block turn.Block
	Scope Scope
	// RecheckAt is when time alone may open the gate.
	RecheckAt time.Time
	// Surge lists the Deployments whose quorum stands only once this node's pods have been surged.
	Surge    []workload.Ref
	Warnings []string
}

// Scope says whom a closed gate stops.
type Scope int

const (
	// Everyone is stopped, so the queue stays as it is.
	Everyone Scope = iota
	// ThisNode is stopped for a reason of its own, and should let others pass.
	ThisNode
	// Misfits are nodes that may not be out together with the present holders.
	Misfits
)

// Case is one node that wants to go, and the lock as it will be written.
type Case struct {
	Self     node.Summary
	Lock     lock.State
	Settings policy.Policy
	Now      time.Time
	// AlwaysSurge surges every guarded Deployment that needs it, as `noderota drain` does.
	AlwaysSurge bool
}

// Workloads is what the quorum gate reads.
type Workloads interface {
	Nodes(ctx context.Context) ([]node.Summary, error)
	Workload(ctx context.Context, ref workload.Ref) (workload.Status, error)
}

// Sources is what the cluster-wide gates read.
type Sources interface {
	Workloads
	KuredLock(ctx context.Context) (string, error)
	Alerts(ctx context.Context) (alerts.Finding, error)
}

// Check runs the cluster-wide gates. One that stops everyone is named before one that stops this node.
func Check(ctx context.Context, c Case, sources Sources) Verdict {
	nodes, err := sources.Nodes(ctx)
	if err != nil {
		return Unreadable(turn.GateNodeHealth, "the nodes", err)
	}
	result := open()
	for _, check := range []func() Verdict{
		func() Verdict { return Room(c, nodes) },
		func() Verdict { return Health(c, nodes) },
		func() Verdict { return Kured(ctx, c, sources) },
		func() Verdict { return Company(c, nodes) },
		func() Verdict { return Quorum(ctx, c, sources) },
		func() Verdict { return firingAlerts(ctx, sources) },
	} {
		if result = result.and(check()); !result.Open && result.Scope == Everyone {
			break
		}
	}
	return result
}

func (v Verdict) and(other Verdict) Verdict {
	if !other.Open && (v.Open || (other.Scope == Everyone && v.Scope != Everyone)) {
		v.Open, v.Block, v.Scope = false, other.Block, other.Scope
	}
	v.RecheckAt = moment.Sooner(v.RecheckAt, other.RecheckAt)
	v.Surge = append(v.Surge, other.Surge...)
	v.Warnings = append(v.Warnings, other.Warnings...)
	return v
}

func open() Verdict { return Verdict{Open: true} }

func closed(scope Scope, gate turn.Gate, subject, reason string) Verdict {
	return Verdict{Scope: scope, Block: turn.Block{Gate: gate, Subject: subject, Reason: reason}}
}

// Unreadable is the verdict of a gate whose source failed.
func Unreadable(gate turn.Gate, what string, err error) Verdict {
	return closed(Everyone, gate, "", fmt.Sprintf("cannot read %s: %s", what, kube.Cause(err)))
}

func firingAlerts(ctx context.Context, sources Sources) Verdict {
	found, err := sources.Alerts(ctx)
	if err != nil {
		return Unreadable(turn.GateAlerts, "the alerts", err)
	}
	if len(found.Alerts) == 0 {
		return open()
	}
	scope := Everyone
	if found.PerNode {
		scope = ThisNode
	}
	return closed(scope, turn.GateAlerts, found.Alerts[0], fmt.Sprintf("%s reports %s", found.Source, phrase.List(found.Alerts)))
}
