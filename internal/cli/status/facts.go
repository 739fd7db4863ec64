// Package status says what the roll is doing and why, from the Nodes and the lock alone.
package status

import (
	"context"
	"errors"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/cli/look"
	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
	"github.com/noderota/noderota/internal/turn/history"
)

// Facts are what a Report is made of.
type Facts struct {
	Where lease.Location
	// Nodes are in the order of their names.
	Nodes []Sighting
	// Lease is nil if there is none.
	Lease *coordinationv1.Lease
	// AgentOn is nil where the agents' DaemonSet is not known.
	AgentOn func(workload.Site) workload.Presence
}

// Sighting is a trimmed Node. Heartbeats do not change it.
type Sighting struct {
	node.Summary
	Record turn.Record
	// Unreadable says why there is no Record.
	Unreadable    string
	BootID        string
	Request       string
	SentinelError string
	// Holding is nil unless someone asks to hold the node.
	Holding *turn.Hold
	// History is empty if there is a HistoryError.
	History      history.History
	HistoryError string
}

// See trims a Node.
func See(n *corev1.Node) Sighting {
	s := Sighting{Summary: node.Summarize(n), BootID: n.Status.NodeInfo.BootID, Holding: node.HoldOf(n)}
	s.Request, s.SentinelError = n.Annotations[node.RequestAnnotation], node.NotesOf(n).SentinelError
	var err error
	if s.Record, err = node.RecordOf(n); err != nil {
		s.Unreadable = err.Error()
	}
	if s.History, err = node.HistoryOf(n); err != nil {
		s.HistoryError = err.Error()
	}
	return s
}

// Read fetches the facts once. It writes nothing.
func Read(ctx context.Context, client lease.Client) (Facts, error) {
	held, err := client.Fetch(ctx)
	if err != nil {
		return Facts{}, err
	}
	nodes, err := kube.List(ctx, client.API.CoreV1().Nodes(), kube.Filter{}, See)
	if err != nil {
		return Facts{}, fmt.Errorf("listing the nodes: %w", err)
	}
	rules, _, _ := lease.PolicyOf(held)
	agents := look.Agents(ctx, client.API, rules, client.Clock.Now())
	return Facts{Where: client.Where, Nodes: nodes, Lease: held, AgentOn: agents.Presences()}, nil
}

// lockState is the lock as the agents see it. One that is missing is empty until an agent rebuilds it.
func (f Facts) lockState() (lock.State, error) {
	state, err := lease.StateOf(f.Lease)
	if state.Name = f.Where.String(); errors.Is(err, lease.ErrMissing) {
		return state, nil
	}
	return state, err
}

func (f Facts) summaries() []node.Summary {
	summaries := make([]node.Summary, len(f.Nodes))
	for i, sighting := range f.Nodes {
		summaries[i] = sighting.Summary
	}
	return summaries
}
