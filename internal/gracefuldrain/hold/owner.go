package hold

import (
	"context"
	"errors"
	"fmt"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderota/noderota/internal/cluster/pod/isolation"
	"github.com/noderota/noderota/internal/cluster/workload"
)

// lineage is who a pod belongs to.
type lineage struct {
	// heir is a controller that does not look at the pod's labels: its Deployment, or else the
	// webhook's configuration. kubectl drain wants one, and the garbage collector follows it.
	heir *metav1.OwnerReference
	// selector is that of its ReplicaSet.
	selector labels.Selector
}

func (h Holder) lineageOf(ctx context.Context, pod *corev1.Pod, cause isolation.Cause) (lineage, error) {
	found := lineage{heir: h.configurationAsOwner(), selector: labels.Nothing()}
	controller := metav1.GetControllerOf(pod)
	if !workload.IsApps(controller, "ReplicaSet") {
		return found, nil
	}
	replicaSet, err := h.Client.AppsV1().ReplicaSets(pod.Namespace).Get(ctx, controller.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return found, nil
	}
	if err != nil {
		return found, fmt.Errorf("reading its ReplicaSet: %w", err)
	}
	if selector, err := metav1.LabelSelectorAsSelector(replicaSet.Spec.Selector); err == nil {
		found.selector = selector
	}
	if above := metav1.GetControllerOf(replicaSet); above != nil {
		// Some clusters allow blockOwnerDeletion only with more rights.
		above.BlockOwnerDeletion = nil
		found.heir = above
	}
	if cause == isolation.Deletion && workload.IsApps(found.heir, "Deployment") {
		return found, h.checkStrategy(ctx, pod.Namespace, found.heir.Name)
	}
	return found, nil
}

func (h Holder) checkStrategy(ctx context.Context, namespace, name string) error {
	deployment, err := h.Client.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return fmt.Errorf("reading its Deployment: %w", err)
	case deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return errors.New("its Deployment has the strategy Recreate, and would start new pods beside a held one")
	default:
		return nil
	}
}

func (h Holder) configurationAsOwner() *metav1.OwnerReference {
	configuration := h.Configuration()
	if configuration == nil {
		return nil
	}
	return &metav1.OwnerReference{
		APIVersion: admissionregistrationv1.SchemeGroupVersion.String(), Kind: "ValidatingWebhookConfiguration",
		Name: configuration.Name, UID: configuration.UID, Controller: new(true),
	}
}

// goesToHeirAtOnce is false where the controller may be the one that deletes: it would wait
// five minutes to see a pod of its own go. It is false too for controllers that we do not know.
func goesToHeirAtOnce(record isolation.Record) bool {
	known := workload.IsApps(record.Controller, "ReplicaSet") || workload.IsApps(record.Controller, "StatefulSet")
	return record.Heir != nil && (record.Controller == nil || (known && record.Cause == isolation.Eviction))
}
