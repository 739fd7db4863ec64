package prepull

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/noderota/noderota/internal/cluster/kube"
)

// ErrNoIdleImage means that the caller must name noderota's image.
var ErrNoIdleImage = errors.New("--idle-image: name noderota's image")

// idleImage is noderota's own image, with the pull secrets that the agents in namespace use for it.
type idleImage struct {
	name, namespace string
	pullSecrets     []string
}

// FindIdleImage returns the image of the installed agents.
func FindIdleImage(ctx context.Context, client kubernetes.Interface) (string, error) {
	idle, err := findIdleImage(ctx, client, "")
	return idle.name, err
}

// findIdleImage looks for agents that run the named image, or any if the name is empty.
func findIdleImage(ctx context.Context, client kubernetes.Interface, name string) (idleImage, error) {
	sets, err := kube.List(ctx, client.AppsV1().DaemonSets(""), kube.Filter{Labels: componentLabel + "=agent"}, kube.Whole[*appsv1.DaemonSet])
	for _, set := range sets {
		if image := agentImage(set); image != "" && (name == "" || name == image) {
			// A user who may not read the agents' service account can still pull an image that needs no secret.
			secrets, _ := pullSecretsOf(ctx, client, set.Namespace, &set.Spec.Template.Spec)
			return idleImage{name: image, namespace: set.Namespace, pullSecrets: secretNames(secrets)}, nil
		}
	}
	switch {
	case name != "":
		return idleImage{name: name}, nil
	case isRefusal(err):
		return idleImage{}, fmt.Errorf("%w: the agents cannot be read: %w", ErrNoIdleImage, err)
	case err != nil:
		return idleImage{}, fmt.Errorf("looking for the agents' image: %w", err)
	}
	return idleImage{}, fmt.Errorf("%w: no agents are running to take it from", ErrNoIdleImage)
}

func agentImage(set *appsv1.DaemonSet) string {
	// Anyone can label a DaemonSet. One whose present pods were admitted with hostPID or a hostPath is trusted with the nodes already.
	spec := &set.Spec.Template.Spec
	isTrusted := spec.HostPID || slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil })
	if !isTrusted || set.Status.ObservedGeneration < set.Generation || set.Status.UpdatedNumberScheduled == 0 {
		return ""
	}
	for _, container := range spec.Containers {
		if len(container.Command) > 0 && container.Command[0] == "/noderota" {
			return container.Image
		}
	}
	return ""
}

// passSecrets gives a puller the idle image's pull secrets: from Kubernetes 1.35, a pod may use a private image
// that is on its node only with credentials for it. A puller with no secrets of its own moves to where these are.
func (r *run) passSecrets(ctx context.Context, idle idleImage, need Need) Need {
	if len(idle.pullSecrets) == 0 {
		return need
	}
	if len(need.PullSecrets) == 0 {
		// Admission would add those of the default service account, but only to a pod that names none.
		secrets, _ := pullSecretsOf(ctx, r.client, need.Namespace, &corev1.PodSpec{})
		need.PullSecrets = secretNames(secrets)
	}
	if len(need.PullSecrets) == 0 && r.Job == "" && r.mayRunPullersIn(ctx, idle.namespace) {
		need.Namespace = idle.namespace
	}
	if need.Namespace != idle.namespace {
		const format = "from Kubernetes 1.35, %s needs a copy of the pull secret %s/%s in namespace %s"
		r.View.Note(fmt.Sprintf(format, idle.name, idle.namespace, strings.Join(idle.pullSecrets, ", "), need.Namespace))
	}
	for _, secret := range idle.pullSecrets {
		if !slices.Contains(need.PullSecrets, secret) {
			need.PullSecrets = append(slices.Clip(need.PullSecrets), secret)
		}
	}
	return need
}

func (r *run) mayRunPullersIn(ctx context.Context, namespace string) bool {
	review, err := r.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Group: appsv1.GroupName, Resource: "daemonsets"},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed
}
