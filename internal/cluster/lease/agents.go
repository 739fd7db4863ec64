package lease

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/cluster/kube"
)

// FindAgents tells whether agents use the client's Lease. If none do, elsewhere lists the
// Leases that agents do use, as far as the caller may see.
func FindAgents(ctx context.Context, client Client) (here bool, elsewhere []Location, err error) {
	lease, err := client.Fetch(ctx)
	if err != nil || usedByAgents(lease) {
		return err == nil, nil, err
	}
	for _, other := range visibleLeases(ctx, client) {
		// Agents that are just starting may have made ours since it was fetched.
		if usedByAgents(other) && other.Namespace == client.Where.Namespace && other.Name == client.Where.Name {
			return true, nil, nil
		}
		if usedByAgents(other) {
			elsewhere = append(elsewhere, Location{Namespace: other.Namespace, Name: other.Name})
		}
	}
	return false, elsewhere, nil
}

// visibleLeases makes the widest search that the caller's rights allow. It skips the kubelets' heartbeats.
func visibleLeases(ctx context.Context, client Client) []*coordinationv1.Lease {
	for _, search := range []struct {
		namespace string
		filter    kube.Filter
	}{
		{metav1.NamespaceAll, kube.Filter{Fields: "metadata.namespace!=" + corev1.NamespaceNodeLease}},
		{metav1.NamespaceAll, kube.Named(client.Where.Name)},
		{client.Where.Namespace, kube.Filter{}},
	} {
		if leases, err := kube.List(ctx, client.API.CoordinationV1().Leases(search.namespace), search.filter, kube.Whole[*coordinationv1.Lease]); err == nil {
			return leases
		}
	}
	return nil
}

func usedByAgents(lease *coordinationv1.Lease) bool {
	_, published, _ := PolicyOf(lease)
	return published
}
