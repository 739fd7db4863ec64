package drain

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/state/isolation"
	"github.com/noderota/noderota/internal/state/policy"
)

func podOf(kind, name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, Labels: map[string]string{"app": "web"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "owner", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}},
	}
}

func TestWhichPodsADrainRemoves(t *testing.T) {
	deleted := func(ago time.Duration) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(-ago))) }
	}
	for name, c := range map[string]struct {
		kind    string
		change  func(*corev1.Pod)
		removed bool
	}{
		"a ReplicaSet's, with local data": {"ReplicaSet", func(*corev1.Pod) {}, true},
		"one without a controller":        {"", func(p *corev1.Pod) { p.OwnerReferences = nil }, true},
		"not a DaemonSet's":               {"DaemonSet", func(*corev1.Pod) {}, false},
		"a DaemonSet's that has failed":   {"DaemonSet", func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }, true},
		"not a static pod's mirror":       {"Node", func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""} }, false},
		"one that is terminating":         {"ReplicaSet", deleted(0), true},
		"not one that is long overdue":    {"ReplicaSet", deleted(2 * time.Hour), false},
		"not one outside the selector":    {"ReplicaSet", func(p *corev1.Pod) { p.Labels = nil }, false},
		"one that isolation has relabelled": {"ReplicaSet", func(p *corev1.Pod) {
			p.Labels, p.Annotations = map[string]string{isolation.Label: "true"}, map[string]string{isolation.Annotation: "{}"}
		}, true},
	} {
		pod, namesake := podOf(c.kind, "pod"), podOf("DaemonSet", "pod")
		namesake.Namespace = "other"
		c.change(pod)
		chosen, err := Choose([]*corev1.Pod{namesake, pod}, policy.Drain{PodSelector: "app=web", SkipWaitForDeleteTimeout: 3600})
		if err != nil || slices.Contains(chosen, pod) != c.removed || slices.Contains(chosen, namesake) {
			t.Errorf("%s: got %d pods, %v", name, len(chosen), err)
		}
	}
}

func BenchmarkChooseOnAFullNode(b *testing.B) {
	var pods []*corev1.Pod
	for i := range 100 {
		pods = append(pods, podOf("ReplicaSet", fmt.Sprint("web-", i)))
	}
	for i := range 10 {
		pods = append(pods, podOf("DaemonSet", fmt.Sprint("logs-", i)))
	}
	for b.Loop() {
		if chosen, err := Choose(pods, policy.Drain{}); err != nil || len(chosen) != 100 {
			b.Fatal(len(chosen), err)
		}
	}
}
