package hold

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// edits sets keys, and removes those whose value is nil.
type edits map[string]*string

// change is a merge patch of a pod.
type change struct {
	Metadata struct {
		ResourceVersion string                  `json:"resourceVersion"`
		Labels          edits                   `json:"labels,omitempty"`
		Annotations     edits                   `json:"annotations,omitempty"`
		Owners          []metav1.OwnerReference `json:"ownerReferences,omitempty"`
	} `json:"metadata"`
	Spec struct {
		ActiveDeadlineSeconds int64 `json:"activeDeadlineSeconds"`
	} `json:"spec,omitzero"`
}

// apply conflicts unless the pod is still the very version that the change was worked out from.
func (c change) apply(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, dryRun ...string) (*corev1.Pod, error) {
	c.Metadata.ResourceVersion = pod.ResourceVersion
	patch, err := json.Marshal(c)
	if err != nil {
		return nil, fmt.Errorf("encoding a patch: %w", err)
	}
	return client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{DryRun: dryRun})
}

// Annotate sets one annotation on that very version of the pod, and returns the next.
func Annotate(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, key, value string) (*corev1.Pod, error) {
	var c change
	c.Metadata.Annotations = edits{key: &value}
	return c.apply(ctx, client, pod)
}
