package lease

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/noderota/noderota/internal/cluster/kube"
)

// FindAgents tells whether agents use the client's Lease. If none do, elsewhere lists the
// namespaces in which they use one of that name, as far as the caller may see.
func FindAgents(ctx context.Context, client Client) (here bool, elsewhere []string, err error) {
	lease, err := client.Fetch(ctx)
	if err != nil || usedByAgents(lease) {
		return err == nil, nil, err
	}
	others, _ := kube.List(ctx, client.API.CoordinationV1().Leases(""), kube.Named(client.Where.Name), kube.Whole[*coordinationv1.Lease])
	for _, other := range others {
		// Agents that are just starting may have made ours since it was fetched.
		if usedByAgents(other) && other.Namespace == client.Where.Namespace {
			return true, nil, nil
		}
		if usedByAgents(other) {
			elsewhere = append(elsewhere, other.Namespace)
		}
	}
	return false, elsewhere, nil
}

func usedByAgents(lease *coordinationv1.Lease) bool {
	_, published, _ := PolicyOf(lease)
	return published
}
