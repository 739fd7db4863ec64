package surge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/workload"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// release makes the Deployment the pod's controller, so that the pod goes with it if nobody comes
// back, and so that budgets and kubectl drain still see a managed pod.
func release(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, options Options) (Progress, error) {
	if !options.EvenUnready && !workload.IsReady(pod) {
		return Progress{Reason: "it is not ready"}, nil
	}
	replicaSet, err := replicaSetOf(ctx, client, pod)
	if err != nil {
		return Progress{}, err
	}
	if replicaSet == nil {
		return Progress{Reason: "no Deployment would replace it"}, nil
	}
	deployment := metav1.GetControllerOf(replicaSet)
	stored := record{
		Deployment: deployment.Name, ReplicaSet: replicaSet.Name, ReplicaSetUID: replicaSet.UID, Hash: pod.Labels[hashLabel],
		Deadline: options.Now.Add(cmp.Or(options.Timeout, defaultTimeout)).UTC(),
	}
	if stored.Needed, err = countServing(ctx, client, pod, stored.owner(pod), options); err != nil {
		return Progress{}, err
	}
	encoded, err := json.Marshal(stored)
	if err != nil {
		return Progress{}, err
	}
	err = patch(ctx, client, pod, metadata{
		Labels:      edits{hashLabel: nil, ReleasedLabel: new("true")},
		Annotations: edits{recordAnnotation: new(string(encoded)), failureAnnotation: nil},
		Owners:      withController(pod, "Deployment", deployment.Name, deployment.UID),
	})
	return Progress{State: Waiting, Reason: NoPodYet, Deadline: stored.Deadline}, err
}

// replicaSetOf returns nil unless releasing the pod would make a Deployment's ReplicaSet start another.
func replicaSetOf(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (*appsv1.ReplicaSet, error) {
	owner := metav1.GetControllerOf(pod)
	if !isApps(owner, "ReplicaSet") || pod.Labels[hashLabel] == "" {
		return nil, nil
	}
	replicaSet, err := client.AppsV1().ReplicaSets(pod.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case replicaSet.UID != owner.UID, replicaSet.DeletionTimestamp != nil, !isApps(metav1.GetControllerOf(replicaSet), "Deployment"):
		return nil, nil
	case replicaSet.Spec.Selector.MatchLabels[hashLabel] == "", replicaSet.Spec.Replicas != nil && *replicaSet.Spec.Replicas == 0:
		return nil, nil
	}
	return replicaSet, nil
}

func isApps(owner *metav1.OwnerReference, kind string) bool {
	return owner != nil && owner.Kind == kind && owner.APIVersion == appsv1.SchemeGroupVersion.String()
}

// countServing includes the pod and its released siblings, so that one newcomer does not replace two.
func countServing(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, owner workload.Ref, options Options) (int, error) {
	status, err := workload.Read(ctx, client, owner, options.Now)
	if err != nil {
		return 0, err
	}
	// Read second: a sibling released in between is counted twice, which only asks for more.
	released, err := kube.List(ctx, client.CoreV1().Pods(pod.Namespace), kube.Filter{Labels: ReleasedLabel}, kube.Whole[*corev1.Pod])
	if err != nil {
		return 0, err
	}
	serving := 1
	for _, sibling := range status.Pods {
		if sibling.UID != pod.UID && standsIn(sibling, options) {
			serving++
		}
	}
	for _, sibling := range released {
		if same, _ := workload.WorkloadOf(sibling); same == owner && sibling.UID != pod.UID && sibling.DeletionTimestamp == nil && !isIsolated(sibling) {
			serving++
		}
	}
	return serving, nil
}

// Undo gives a released pod back to its ReplicaSet, which then removes its least useful pod.
// It does nothing to a pod that is not released, is stopping, or has been taken out of its Services.
func Undo(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) error {
	err := onLatest(ctx, client, pod, func(pod *corev1.Pod) error {
		if !IsReleased(pod) || pod.DeletionTimestamp != nil || isIsolated(pod) {
			return nil
		}
		stored, err := recordOf(pod)
		if err != nil {
			return err
		}
		return giveBack(ctx, client, pod, stored, nil)
	})
	if err != nil {
		return fmt.Errorf("giving pod %s/%s back to its ReplicaSet: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

// giveBack names the owner itself. Waiting for adoption would orphan the pod if a rollout has
// removed the ReplicaSet meanwhile; this way the garbage collector takes it.
func giveBack(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, stored record, failure *Failure) error {
	annotations := edits{recordAnnotation: nil}
	if failure != nil {
		encoded, err := json.Marshal(failure)
		if err != nil {
			return err
		}
		annotations[failureAnnotation] = new(string(encoded))
	}
	return patch(ctx, client, pod, metadata{
		Labels:      edits{hashLabel: &stored.Hash, ReleasedLabel: nil},
		Annotations: annotations,
		Owners:      withController(pod, "ReplicaSet", stored.ReplicaSet, stored.ReplicaSetUID),
	})
}

// withController leaves blockOwnerDeletion out, which some clusters allow only with more rights.
func withController(pod *corev1.Pod, kind, name string, uid types.UID) []metav1.OwnerReference {
	owners := []metav1.OwnerReference{{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: kind, Name: name, UID: uid, Controller: new(true)}}
	for _, owner := range pod.OwnerReferences {
		if owner.UID != uid && (owner.Controller == nil || !*owner.Controller) {
			owners = append(owners, owner)
		}
	}
	return owners
}
