// Package steer carries out what operators ask of a roll: reboot, pause, resume and unlock.
package steer

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/noderota/noderota/internal/kube"
	"github.com/noderota/noderota/internal/lock"
)

// Who names the caller as the API server knows them.
func Who(ctx context.Context, client kubernetes.Interface) string {
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil || review.Status.UserInfo.Username == "" {
		return "an unknown user"
	}
	return review.Status.UserInfo.Username
}

// FindAgents tells whether agents use the client's Lease. If none do, elsewhere lists the
// namespaces in which they use one of that name, as far as the caller may see.
func FindAgents(ctx context.Context, client lock.Client) (here bool, elsewhere []string, err error) {
	lease, err := client.Fetch(ctx)
	if err != nil || usedByAgents(lease) {
		return err == nil, nil, err
	}
	others, _ := kube.List(ctx, client.API.CoordinationV1().Leases(""), kube.Named(client.Where.Name), kube.Whole[*coordinationv1.Lease])
	for _, other := range others {
		if usedByAgents(other) {
			elsewhere = append(elsewhere, other.Namespace)
		}
	}
	return false, elsewhere, nil
}

func usedByAgents(lease *coordinationv1.Lease) bool {
	_, published, _ := lock.SettingsOf(lease)
	return published
}
