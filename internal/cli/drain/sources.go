package drain

import (
	"context"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/noderota/noderota/internal/agent/alerts"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/rota/policy"
)

// Sources gives the gates one look at the cluster: each thing is read once. It asks no alert source.
type Sources struct {
	client    kubernetes.Interface
	nodes     []node.Summary
	kured     policy.KuredLock
	now       time.Time
	workloads map[workload.Ref]workload.Status
}

// NewSources sends no request.
func NewSources(client kubernetes.Interface, nodes []node.Summary, settings policy.Policy, now time.Time) *Sources {
	return &Sources{client: client, nodes: nodes, kured: settings.Kured, now: now, workloads: map[workload.Ref]workload.Status{}}
}

// Nodes returns those given to NewSources.
func (s *Sources) Nodes(context.Context) ([]node.Summary, error) { return s.nodes, nil }

// Workload reads a workload at the first call.
func (s *Sources) Workload(ctx context.Context, ref workload.Ref) (workload.Status, error) {
	if status, read := s.workloads[ref]; read {
		return status, nil
	}
	status, err := workload.Read(ctx, s.client, ref, s.now)
	if err == nil {
		s.workloads[ref] = status
	}
	return status, err
}

// KuredLock reads kured's annotation.
func (s *Sources) KuredLock(ctx context.Context) (string, error) {
	return lease.FetchKured(ctx, s.client, s.kured)
}

// Alerts finds none: only the agents have the addresses and credentials.
func (s *Sources) Alerts(context.Context) (alerts.Finding, error) { return alerts.Finding{}, nil }
