package surge

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/noderota/noderota/internal/cluster/pod/isolation"
)

const maxConflicts = 5

// edits sets keys, and removes those whose value is nil.
type edits map[string]*string

type metadata struct {
	ResourceVersion string                  `json:"resourceVersion"`
	Labels          edits                   `json:"labels"`
	Annotations     edits                   `json:"annotations"`
	Owners          []metav1.OwnerReference `json:"ownerReferences"`
}

// patch applies only to the very version of the pod that the change was worked out from.
func patch(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, change metadata) error {
	change.ResourceVersion = pod.ResourceVersion
	body, err := json.Marshal(struct {
		Metadata metadata `json:"metadata"`
	}{change})
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, body, metav1.PatchOptions{})
	return err
}

// onLatest repeats step on a fresh copy while its write conflicts. A pod that has gone is shown as stopping.
func onLatest(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, step func(*corev1.Pod) error) error {
	for conflicts := 0; ; conflicts++ {
		err := step(pod)
		if outdated := apierrors.IsConflict(err) || apierrors.IsNotFound(err); !outdated || conflicts == maxConflicts {
			return err
		}
		latest, err := client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err), err == nil && latest.UID != pod.UID:
			latest = pod.DeepCopy()
			latest.DeletionTimestamp = &metav1.Time{}
		case err != nil:
			return err
		}
		pod = latest
	}
}

// isIsolated marks the point of no return: the webhook has taken the pod out of its Services.
func isIsolated(pod *corev1.Pod) bool {
	_, isolated := isolation.Deadline(pod)
	return isolated
}
