// Package look gives the gates their facts in a command, which has no watches.
package look

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/policy"
)

// Sources gives the gates one look at the cluster: each thing is read once. Several goroutines may use it.
// It has no alert source, since only the agents have the addresses and credentials.
type Sources struct {
	gate.Unseen
	nodes []node.Summary
	kured func() (string, error)
	// workloads has the guarded ones.
	workloads map[workload.Ref]func() (workload.Status, error)
}

// Once sends no request yet.
func Once(ctx context.Context, client kubernetes.Interface, nodes []node.Summary, rules policy.Policy, now time.Time) *Sources {
	s := &Sources{nodes: nodes, workloads: map[workload.Ref]func() (workload.Status, error){}}
	s.kured = sync.OnceValues(func() (string, error) { return lease.FetchKured(ctx, client, rules.Kured) })
	for _, guard := range rules.Gates.Quorum {
		s.workloads[guard.Workload] = sync.OnceValues(func() (workload.Status, error) { return workload.Read(ctx, client, guard.Workload, now) })
	}
	return s
}

// Nodes returns those given to Once.
func (s *Sources) Nodes() ([]node.Summary, error) { return s.nodes, nil }

// Workload reads a guarded workload.
func (s *Sources) Workload(ref workload.Ref) (workload.Status, error) { return s.workloads[ref]() }

// KuredLock reads kured's annotation.
func (s *Sources) KuredLock() (string, error) { return s.kured() }

// AtNodes is for a check that needs only the nodes.
func AtNodes(nodes []node.Summary) gate.Sources { return nodesOnly{nodes: nodes} }

type nodesOnly struct {
	gate.Unseen
	nodes []node.Summary
}

func (s nodesOnly) Nodes() ([]node.Summary, error) { return s.nodes, nil }
