package isolator

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/cache"

	"github.com/noderota/noderota/internal/cluster/pod/relabel"
	"github.com/noderota/noderota/internal/gracefuldrain/coverage"
	"github.com/noderota/noderota/internal/state/isolation"
)

type serviceTrait func(*coverage.Service)

func exposed(s *coverage.Service)   { s.Exposed = true }
func headless(s *coverage.Service)  { s.Headless = true }
func publishes(s *coverage.Service) { s.PublishesUnready = true }
func local(s *coverage.Service)     { s.ExternalLocal = true }

func serviceBy(name, key string, traits ...serviceTrait) coverage.Service {
	service := coverage.Service{Name: cache.NewObjectName("default", name), Selector: labels.ValidatedSetSelector{key: "x"}}
	for _, apply := range traits {
		apply(&service)
	}
	return service
}

func TestWhichServicesAPodLeaves(t *testing.T) {
	type services = []coverage.Service
	policy := []relabel.Pin{{Selector: labels.Set{"app": "x"}.AsSelector(), Of: "NetworkPolicy p"}}
	for name, c := range map[string]struct {
		services services
		pins     []relabel.Pin
		// want is the labels that stay, or a part of the error.
		want string
	}{
		"all ordinary ones":                       {services{serviceBy("web", "edge", exposed), serviceBy("inner", "app")}, nil, "keeps []"},
		"not an inner one that a policy pins":     {services{serviceBy("web", "edge", exposed), serviceBy("inner", "app")}, policy, "keeps [app]"},
		"none if a policy pins an exposed one":    {services{serviceBy("web", "app", exposed)}, policy, "whether NetworkPolicy p selects"},
		"none if it asked, and a policy pins one": {services{serviceBy("inner", "app")}, policy, "whether NetworkPolicy p selects"},
		"not a headless one":                      {services{serviceBy("web", "edge", exposed), serviceBy("peers", "app", headless)}, nil, "keeps [app]"},
		"not a headless one, if it asked":         {services{serviceBy("inner", "edge"), serviceBy("peers", "app", headless)}, nil, "keeps [app]"},
		"not one that publishes unready pods":     {services{serviceBy("web", "edge", exposed), serviceBy("peers", "app", publishes)}, nil, "keeps [app]"},
		"not the one that names it":               {services{serviceBy("web", "edge", exposed), serviceBy("names", "app")}, nil, "keeps [app]"},
		"none if peers use the same label":        {services{serviceBy("web", "app", exposed), serviceBy("peers", "app", headless)}, nil, "the peer Service peers"},
		"none if the exposed one names it":        {services{serviceBy("names", "app", exposed, headless)}, nil, "gives it its DNS name"},
		"none if the exposed one publishes it":    {services{serviceBy("web", "app", exposed, publishes)}, nil, "publishNotReadyAddresses"},
		"a headless one behind an Ingress":        {services{serviceBy("web", "app", exposed, headless)}, nil, "keeps [edge]"},
		"its only, headless one, if it asked":     {services{serviceBy("grpc", "app", headless)}, nil, "keeps [edge]"},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Hostname: "db-0", Subdomain: "names"}}
		var after labels.Set
		membership, err := membershipOf(pod, c.services)
		if err == nil {
			after, err = isolatedLabels(labels.Set{"app": "x", "edge": "x"}, membership, nil, c.pins)
		}
		got := fmt.Sprint(err)
		if err == nil {
			delete(after, isolation.Label)
			got = "keeps [" + strings.ReplaceAll(after.String(), "=x", "") + "]"
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnWhichTermsAWorkloadsPodIsHeld(t *testing.T) {
	const free, delays, stays, never = "isolated", "delays its replacement", "stays with its controller", "not isolated"
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "x"}}
	deployment := func(kind appsv1.DeploymentStrategyType, maxSurge string) lineage {
		strategy := appsv1.DeploymentStrategy{Type: kind}
		if maxSurge != "" {
			strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.Parse(maxSurge))}
		}
		return lineage{deployment: &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Strategy: strategy}}}
	}
	daemonSet := func(kind appsv1.DaemonSetUpdateStrategyType, maxSurge string) lineage {
		strategy := appsv1.DaemonSetUpdateStrategy{Type: kind, RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.Parse(maxSurge))}}
		return lineage{daemonSet: &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Selector: selector, UpdateStrategy: strategy}}}
	}
	rolling := deployment("RollingUpdate", "1%")
	claim := corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}
	apart := &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{}}}}
	for name, c := range map[string]struct {
		controller       string
		owners           lineage
		spec             corev1.PodSpec
		asks             bool
		evicted, deleted string
	}{
		"no controller":                {evicted: free, deleted: free},
		"a bare ReplicaSet":            {controller: "ReplicaSet", evicted: free, deleted: free},
		"a Deployment that surges":     {controller: "ReplicaSet", owners: rolling, evicted: free, deleted: free},
		"the same, with a claim":       {controller: "ReplicaSet", owners: rolling, spec: corev1.PodSpec{Volumes: []corev1.Volume{claim}}, evicted: delays, deleted: delays},
		"the same, one to a node":      {controller: "ReplicaSet", owners: rolling, spec: corev1.PodSpec{Affinity: apart}, evicted: delays, deleted: delays},
		"the same, with a host port":   {controller: "ReplicaSet", owners: rolling, spec: corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{HostPort: 80}}}}}, evicted: delays, deleted: delays},
		"Recreate":                     {controller: "ReplicaSet", owners: deployment("Recreate", ""), asks: true, evicted: never, deleted: never},
		"maxSurge 0":                   {controller: "ReplicaSet", owners: deployment("RollingUpdate", "0"), evicted: never, deleted: never},
		"maxSurge 0%":                  {controller: "ReplicaSet", owners: deployment("RollingUpdate", "0%"), evicted: never, deleted: never},
		"a pod that has been surged":   {controller: "Deployment", evicted: free, deleted: free},
		"a DaemonSet with maxSurge":    {controller: "DaemonSet", owners: daemonSet("RollingUpdate", "1"), evicted: free, deleted: free},
		"a DaemonSet without":          {controller: "DaemonSet", owners: daemonSet("RollingUpdate", "0"), evicted: never, deleted: stays},
		"a DaemonSet with OnDelete":    {controller: "DaemonSet", owners: daemonSet("OnDelete", "1"), evicted: never, deleted: stays},
		"a DaemonSet that has gone":    {controller: "DaemonSet", evicted: free, deleted: free},
		"a StatefulSet":                {controller: "StatefulSet", owners: lineage{statefulSet: &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Selector: selector}}}, evicted: delays, deleted: stays},
		"an operator's pod":            {controller: "Cluster", evicted: never, deleted: never},
		"an operator's pod, that asks": {controller: "Cluster", asks: true, evicted: delays, deleted: delays},
	} {
		pod := &corev1.Pod{Spec: c.spec}
		if c.controller != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: c.controller, Controller: new(true)}}
		}
		if c.asks {
			pod.Annotations = map[string]string{coverage.DelayAnnotation: "5s"}
		}
		for cause, want := range map[isolation.Cause]string{isolation.Eviction: c.evicted, isolation.Deletion: c.deleted} {
			got := free
			switch terms, err := termsFor(pod, c.owners, cause); {
			case err != nil:
				got = never
			case len(terms.stay) == 1 && terms.stay[0].Selector.String() == "app=x" && terms.delaysReplacement:
				got = stays
			case terms.delaysReplacement:
				got = delays
			}
			if got != want {
				t.Errorf("%s, %s: got %q, want %q", name, cause, got, want)
			}
		}
	}
}

func TestWhenAHeldPodNeedsAnother(t *testing.T) {
	left := []coverage.Service{serviceBy("cluster", "app"), serviceBy("local", "app", local)}
	needs := func(sameNode bool) []isolation.Need {
		selector := map[string]string{"app": "x"}
		return []isolation.Need{{Service: "cluster", Selector: selector}, {Service: "local", Selector: selector, SameNode: sameNode}}
	}
	for name, c := range map[string]struct {
		hasFallbacks, delays bool
		want                 []isolation.Need
	}{
		"not while it is a terminating endpoint":      {true, false, nil},
		"anywhere, if its replacement waits":          {true, true, needs(false)},
		"on its node for Local, if it is no endpoint": {false, false, needs(true)},
	} {
		if got := needsOf(left, c.hasFallbacks, terms{delaysReplacement: c.delays}); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func readyPod(uid types.UID, node string, readyFor time.Duration) *corev1.Pod {
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(noon.Add(-readyFor))}
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}, Spec: corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{Conditions: []corev1.PodCondition{ready}}}
}

func TestOnlyOtherReadyPodsServeInAHeldOnesPlace(t *testing.T) {
	held, unready, stopping, other := readyPod("held", "a", 0), readyPod("unready", "a", 0), readyPod("stopping", "a", 0), readyPod("other", "b", 0)
	unready.Status.Conditions, stopping.DeletionTimestamp = nil, &metav1.Time{}
	if got := servingInstead(held, []*corev1.Pod{held, unready, stopping, other}); len(got) != 1 || got[0] != other {
		t.Errorf("got %v", got)
	}
}

func TestHowLongALocalServicesPodWaitsForOtherNodes(t *testing.T) {
	type pods = []*corev1.Pod
	fresh := readyPod("fresh", "b", 10*time.Second)
	for name, c := range map[string]struct {
		others pods
		want   time.Time
	}{
		"until the first has been ready for the delay": {pods{fresh, readyPod("first", "c", 20*time.Second)}, noon.Add(41 * time.Second)},
		"though its status drops a part of a second":   {pods{readyPod("nearly", "c", time.Minute)}, noon.Add(time.Second)},
		"not if one has been":                          {pods{fresh, readyPod("old", "c", 61*time.Second)}, time.Time{}},
		"not if its own node keeps a pod":              {pods{fresh, readyPod("near", "a", 0)}, time.Time{}},
		"not for pods that may never come":             {nil, time.Time{}},
		"not for a clock that is far ahead":            {pods{readyPod("ahead", "b", -time.Hour)}, time.Time{}},
	} {
		if got := handoverTime(readyPod("held", "a", time.Hour), c.others, time.Minute, noon); !got.Equal(c.want) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
