// Package patch changes a pod, but only the very version of it that the change was worked out from.
package patch

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// Edits sets keys, and removes those whose value is nil.
type Edits map[string]*string

// Change leaves alone whatever it does not set.
type Change struct {
	Labels, Annotations Edits
	// Controller takes over from the pod's controller. Its other owners stay.
	Controller            *metav1.OwnerReference
	ActiveDeadlineSeconds int64
}

// Apply returns the changed pod, or a conflict if the pod has changed since it was read.
func (c Change) Apply(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, dryRun ...string) (*corev1.Pod, error) {
	body, err := c.mergePatch(pod)
	if err != nil {
		return nil, fmt.Errorf("encoding a patch: %w", err)
	}
	return client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, body, metav1.PatchOptions{DryRun: dryRun})
}

// Annotate applies a change of one annotation.
func Annotate(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, key, value string) (*corev1.Pod, error) {
	return Change{Annotations: Edits{key: &value}}.Apply(ctx, client, pod)
}

func (c Change) mergePatch(pod *corev1.Pod) ([]byte, error) {
	type metadata struct {
		ResourceVersion string                  `json:"resourceVersion"`
		Labels          Edits                   `json:"labels,omitempty"`
		Annotations     Edits                   `json:"annotations,omitempty"`
		Owners          []metav1.OwnerReference `json:"ownerReferences,omitempty"`
	}
	type spec struct {
		ActiveDeadlineSeconds int64 `json:"activeDeadlineSeconds"`
	}
	return json.Marshal(struct {
		Metadata metadata `json:"metadata"`
		Spec     spec     `json:"spec,omitzero"`
	}{metadata{pod.ResourceVersion, c.Labels, c.Annotations, c.owners(pod)}, spec{c.ActiveDeadlineSeconds}})
}

func (c Change) owners(pod *corev1.Pod) []metav1.OwnerReference {
	if c.Controller == nil {
		return nil
	}
	controller := *c.Controller
	// Some clusters allow blockOwnerDeletion only with more rights.
	controller.BlockOwnerDeletion = nil
	owners := []metav1.OwnerReference{controller}
	for _, owner := range pod.OwnerReferences {
		if owner.UID != controller.UID && (owner.Controller == nil || !*owner.Controller) {
			owners = append(owners, owner)
		}
	}
	return owners
}
