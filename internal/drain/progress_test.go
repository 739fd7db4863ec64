package drain

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestReasonPutsWhatNeedsAPersonFirstAndIsCapped(t *testing.T) {
	var f findings
	hold := func(name string, kind BlockerKind, detail string) {
		f.hold(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}}, kind, detail)
	}
	for _, name := range []string{"d", "c", "b", "a"} {
		hold(name, Stopping, "")
	}
	if p := f.progress(); p.Held() || p.Reason != "waiting for pods to stop: ns/a, ns/b, ns/c, and 1 more" {
		t.Errorf("with pods that stop: %+v", p)
	}
	hold("e", Finalizer, "has a finalizer")
	hold("f", Budget, "has a\nbudget")
	if p := f.progress(); !p.Held() || p.Failure != "" || p.Reason != "pod ns/f has a budget; pod ns/e has a finalizer" {
		t.Errorf("with pods that are held: %+v", p)
	}
	hold("g", Failed, strings.Repeat("é", 5000))
	if p := f.progress(); p.Failure != "" || !strings.HasPrefix(p.Reason, "pod ns/g ") || len(p.Reason) > 2*maxDetail {
		t.Errorf("with a long denial, while other pods remain: %+v", p)
	}
	f.blockers = f.blockers[:1]
	f.hold(nil, Guarded, "no quorum")
	if p := f.progress(); !strings.HasPrefix(p.Failure, "pod ns/g ") {
		t.Errorf("once the other pods have gone: %+v", p)
	}
}
