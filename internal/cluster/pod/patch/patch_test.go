package patch

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPatchNamesThePodsVersionAndOnlyWhatChanges(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7", OwnerReferences: []metav1.OwnerReference{
		{UID: "old", Controller: new(true)}, {UID: "other"}, {UID: "new"},
	}}}
	for name, c := range map[string]struct {
		change Change
		want   string
	}{
		"keys are set and removed": {
			Change{Labels: Edits{"a": nil}, Annotations: Edits{"b": new("")}},
			`{"metadata":{"resourceVersion":"7","labels":{"a":null},"annotations":{"b":""}}}`,
		},
		"a deadline": {Change{ActiveDeadlineSeconds: 5}, `{"metadata":{"resourceVersion":"7"},"spec":{"activeDeadlineSeconds":5}}`},
		"a controller replaces the old one, is listed once, and blocks no deletion": {
			Change{Controller: &metav1.OwnerReference{UID: "new", Controller: new(true), BlockOwnerDeletion: new(true)}},
			`{"metadata":{"resourceVersion":"7","ownerReferences":[{"apiVersion":"","kind":"","name":"","uid":"new","controller":true},` +
				`{"apiVersion":"","kind":"","name":"","uid":"other"}]}}`,
		},
	} {
		if got, err := c.change.mergePatch(pod); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}
