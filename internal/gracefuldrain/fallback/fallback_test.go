package fallback

import (
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func sourceOf(family discoveryv1.AddressType, manager string, pods ...types.UID) *discoveryv1.EndpointSlice {
	source := &discoveryv1.EndpointSlice{AddressType: family, Ports: []discoveryv1.EndpointPort{{Port: new(int32(8080))}}}
	source.Labels = map[string]string{discoveryv1.LabelServiceName: "web", discoveryv1.LabelManagedBy: manager, "team": "shop"}
	source.Endpoints = []discoveryv1.Endpoint{{Addresses: []string{"of no pod"}}}
	for _, uid := range pods {
		source.Endpoints = append(source.Endpoints, discoveryv1.Endpoint{Addresses: []string{string(uid)}, TargetRef: &corev1.ObjectReference{UID: uid}})
	}
	return source
}

func TestAPodGetsOneSliceForEachIPFamily(t *testing.T) {
	made := slicesFor(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "u"}}, []*discoveryv1.EndpointSlice{
		sourceOf("IPv4", "k8s", "other"), sourceOf("IPv4", "k8s", "other", "u"), sourceOf("IPv6", "k8s", "u"), sourceOf("IPv4", Manager, "u"),
	})
	if len(made) != 2 || made[0].Name != "web-ipv4-u" || made[1].Name != "web-ipv6-u" {
		t.Fatalf("got %v", made)
	}
	want := sourceOf("IPv4", Manager, "u")
	want.Name, want.OwnerReferences = "web-ipv4-u", []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", UID: "u"}}
	want.Endpoints = want.Endpoints[1:]
	want.Endpoints[0].Conditions = discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true), Terminating: new(true)}
	if !reflect.DeepEqual(made[0], want) {
		t.Errorf("got  %v\nwant %v", made[0], want)
	}
}

func TestASliceFollowsItsPod(t *testing.T) {
	podThat := func(uid types.UID, phase corev1.PodPhase, ready corev1.ConditionStatus) *corev1.Pod {
		conditions := []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}, Status: corev1.PodStatus{Phase: phase, Conditions: conditions}}
	}
	ready, unready, other := podThat("u", "Running", "True"), podThat("u", "Running", "False"), podThat("other", "Running", "True")
	for name, c := range map[string]struct {
		isolated *corev1.Pod
		serving  bool
		age      time.Duration
		want     step
	}{
		"a ready pod":                  {ready, true, time.Hour, keep},
		"a pod that turns unready":     {unready, true, 0, markDown},
		"a pod that stays unready":     {unready, false, 0, keep},
		"a pod that recovers":          {ready, false, 0, markServing},
		"a pod whose address is freed": {podThat("u", "Failed", "False"), true, 0, remove},
		"a pod about to be isolated":   {other, true, abandonedAfter - time.Second, keep},
		"a pod that never was":         {other, true, abandonedAfter, remove},
	} {
		slice := slicesFor(ready, []*discoveryv1.EndpointSlice{sourceOf("IPv4", "k8s", "u")})[0]
		slice.Endpoints[0].Conditions.Serving = &c.serving
		if got := nextStep(slice, []*corev1.Pod{c.isolated}, slice.CreationTimestamp.Add(c.age)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
