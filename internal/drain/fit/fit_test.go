package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/state/workload"
)

func cpus(n int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI), corev1.ResourcePods: resource.MustParse("3")}
}

func podOf(name, node string, requests int64, changes ...func(*corev1.PodSpec)) Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, Labels: map[string]string{"app": name[:1]}}}
	pod.Spec.NodeName, pod.Spec.Containers = node, []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: cpus(requests)[corev1.ResourceCPU]}}}}
	for _, change := range changes {
		change(&pod.Spec)
	}
	return PodOf(pod)
}

func nodeOf(name string, labels ...string) *Node {
	n := &Node{Site: workload.Site{Name: name, Labels: map[string]string{"host": name}}, Allocatable: cpus(4)}
	for _, label := range labels {
		n.Labels[label] = "true"
	}
	return n
}

func onlyFast(string, string) (*corev1.NodeSelector, error) {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "fast", Operator: corev1.NodeSelectorOpExists}}}}}, nil
}

func TestOnlyPodsThatNoNodeCanTakeAreMisfits(t *testing.T) {
	type spec = corev1.PodSpec
	app := func(name string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	}
	fast := func(s *spec) { s.NodeSelector = map[string]string{"fast": "true"} }
	claim := func(s *spec) {
		s.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}}
	}
	port := func(s *spec) { s.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}} }
	foreign := func(s *spec) { s.SchedulerName = "volcano" }
	byHost := []corev1.PodAffinityTerm{{TopologyKey: "host", LabelSelector: app("a")}}
	apart := func(s *spec) {
		s.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: byHost}}
	}
	near := func(s *spec) {
		s.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: byHost}}
	}
	spread := func(s *spec) {
		s.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: "host", WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: app("a")}}
	}
	plain, labelled, tainted := nodeOf("plain"), nodeOf("labelled", "fast"), nodeOf("tainted")
	tainted.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	for name, c := range map[string]struct {
		pods    []Pod
		nodes   []*Node
		problem Problem
		want    string
	}{
		"no node":                 {[]Pod{podOf("a", "own", 0)}, nil, Pinned, "none is Ready"},
		"a label is missing":      {[]Pod{podOf("a", "own", 1, fast)}, []*Node{plain}, Pinned, "none has the labels"},
		"a taint":                 {[]Pod{podOf("a", "own", 1)}, []*Node{tainted}, Pinned, "the taint gpu:NoSchedule"},
		"too large for any node":  {[]Pod{podOf("a", "own", 5)}, []*Node{tainted, plain}, Pinned, "large enough for its request of cpu"},
		"a volume out of reach":   {[]Pod{podOf("a", "own", 1, claim)}, []*Node{plain}, Pinned, "its volume cannot attach"},
		"a volume in reach":       {[]Pod{podOf("a", "own", 1, claim)}, []*Node{plain, labelled}, 0, ""},
		"too little is free":      {[]Pod{podOf("a", "own", 2), podOf("b", "own", 2), podOf("c", "plain", 1)}, []*Node{plain}, Short, "b finds no room"},
		"too many pods":           {[]Pod{podOf("a", "own", 0), podOf("b", "plain", 0), podOf("c", "plain", 0), podOf("d", "plain", 0)}, []*Node{plain}, Short, "too little pods"},
		"no request, no room":     {[]Pod{podOf("a", "own", 0), podOf("b", "plain", 5)}, []*Node{plain}, 0, ""},
		"the largest go first":    {[]Pod{podOf("a", "own", 1), podOf("b", "own", 1), podOf("c", "own", 3), podOf("d", "own", 3)}, []*Node{plain, labelled}, 0, ""},
		"the choosy go first":     {[]Pod{podOf("a", "own", 4), podOf("b", "own", 1, fast)}, []*Node{labelled, plain}, 0, ""},
		"waiting pods go first":   {[]Pod{podOf("a", "own", 3), podOf("b", "", 2)}, []*Node{plain}, Short, "a finds no room"},
		"a host port":             {[]Pod{podOf("a", "own", 0, port), podOf("b", "plain", 0, port)}, []*Node{plain}, Repelled, "host ports"},
		"its anti-affinity":       {[]Pod{podOf("b", "own", 0, apart), podOf("a", "plain", 0)}, []*Node{plain}, Repelled, "b is kept off"},
		"another's":               {[]Pod{podOf("a", "own", 0), podOf("b", "plain", 0, apart)}, []*Node{plain}, Repelled, "a is kept off"},
		"it follows a pod":        {[]Pod{podOf("b", "own", 1, near), podOf("a", "own", 0)}, []*Node{plain}, 0, ""},
		"or finds no room there":  {[]Pod{podOf("b", "own", 1, near), podOf("a", "plain", 4)}, []*Node{plain, labelled}, Short, "b finds"},
		"its node stays a domain": {[]Pod{podOf("a1", "own", 0, spread), podOf("a2", "plain", 0, spread)}, []*Node{plain}, Repelled, "a1"},
		"an empty domain":         {[]Pod{podOf("a1", "own", 0, spread), podOf("a2", "plain", 0, spread)}, []*Node{plain, labelled}, 0, ""},
		"another scheduler":       {[]Pod{podOf("a", "own", 3, foreign), podOf("b", "plain", 3)}, []*Node{plain}, 0, ""},
	} {
		source := NewListing(c.pods, onlyFast)
		waiting, _ := source.PodsOn("")
		own, _ := source.PodsOn("own")
		misfits, err := NewCluster(append(c.nodes, nodeOf("own", "fast")), source).Place(waiting, own, func(n *Node) bool { return n.Name != "own" })
		if err != nil || len(misfits) != min(1, int(c.problem)) || (len(misfits) == 1 && (misfits[0].Problem != c.problem || !strings.Contains(misfits[0].Name+" "+misfits[0].Why, c.want))) {
			t.Errorf("%s: got %+v, %v; want %d, %q", name, misfits, err, c.problem, c.want)
		}
	}
}

type countingSource struct {
	*Listing
	asked []string
}

func (s *countingSource) PodsOn(node string) ([]Pod, error) {
	s.asked = append(s.asked, node)
	return s.Listing.PodsOn(node)
}

func TestPodsAreReadOnlyUntilThereIsRoom(t *testing.T) {
	source := &countingSource{Listing: NewListing([]Pod{podOf("x", "0", 4)}, onlyFast)}
	var nodes []*Node
	for i := range 100 {
		nodes = append(nodes, nodeOf(fmt.Sprint(i)))
	}
	misfits, err := NewCluster(nodes, source).Place(nil, []Pod{podOf("a", "own", 3), podOf("b", "own", 3)}, func(*Node) bool { return true })
	if len(misfits) > 0 || err != nil || !slices.Equal(source.asked, []string{"0", "1", "2"}) {
		t.Errorf("got %v, %v, and read the pods of %v", misfits, err, source.asked)
	}
}

func TestAPodThatASurgeHasReleasedIsNotCountedBesideItsReplacement(t *testing.T) {
	for owner, want := range map[string]bool{"ReplicaSet": false, "StatefulSet": false, "Deployment": true} {
		pod := &corev1.Pod{}
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: owner, Name: "web", Controller: new(true)}}
		if got := PodOf(pod).Leaving; got != want {
			t.Errorf("a pod of a %s is leaving: %v", owner, got)
		}
	}
}

// lagging has yet to show, on any node, the pods that have been bound.
type lagging struct{ *Listing }

func (lagging) PodsOn(string) ([]Pod, error) { return nil, nil }

func TestEachEvictedPodIsCountedOnceUntilItIsReplaced(t *testing.T) {
	for name, c := range map[string]struct{ pods, want string }{
		"before the eviction":         {"own own other", "own own other"},
		"it is stopping":              {"own! own other", "own own other"},
		"its replacement waits":       {"own! own other -", "own other -"},
		"its replacement has a node":  {"own! own other other", "own other other"},
		"both have gone":              {"other", "other - -"},
		"one has gone, and one stops": {"own! other", "own other -"},
	} {
		var pods []Pod
		for i, place := range strings.Fields(c.pods) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: fmt.Sprint("db-", i)}}
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db", Controller: new(true)}}
			if pod.Spec.NodeName = strings.Trim(place, "!-"); strings.HasSuffix(place, "!") {
				pod.DeletionTimestamp = &metav1.Time{}
			}
			pods = append(pods, PodOf(pod))
		}
		moved := []workload.Moved{{Kind: workload.StatefulSet, Namespace: "ns", Name: "db", Ready: 3}}
		counted, err := NewCluster(nil, WithReplacements(lagging{NewListing(pods, nil)}, moved)).Moving("own", "other", "")
		var places []string
		for _, pod := range counted {
			places = append(places, cmp.Or(pod.Node, "-"))
		}
		if got := strings.Join(places, " "); got != c.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}
