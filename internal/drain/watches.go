package drain

import (
	"context"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/workload"
)

// patience keeps a watch open across the gaps between one pod's need of it and the next one's.
const patience = 20

// budgetWatches is keyed by namespace.
type budgetWatches = kube.OnDemand[string, *kube.Mirror[*policyv1.PodDisruptionBudget]]

func newBudgetWatches(ctx context.Context, client kubernetes.Interface, changed func()) *budgetWatches {
	watches := kube.NewOnDemand(ctx, func(ctx context.Context, namespace string) *kube.Mirror[*policyv1.PodDisruptionBudget] {
		return kube.Watch(ctx, client.PolicyV1().PodDisruptionBudgets(namespace), kube.Filter{}, kube.Whole[*policyv1.PodDisruptionBudget], changed)
	})
	watches.Patience = patience
	return watches
}

type workloadWatches = kube.OnDemand[workload.Ref, *workload.Follower]

func newWorkloadWatches(ctx context.Context, client kubernetes.Interface, changed func()) *workloadWatches {
	watches := kube.NewOnDemand(ctx, func(ctx context.Context, owner workload.Ref) *workload.Follower {
		return workload.Follow(ctx, client, owner, changed)
	})
	watches.Patience = patience
	return watches
}
