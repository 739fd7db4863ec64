// Package room reads what package fit needs to know of the cluster, and no more.
package room

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/drain/fit"
)

// fewSets is how many nodes and namespaces have their pods read one by one. With more, one read of all pods costs less.
const fewSets = 16

// podSet is the pods that a filter selects in a namespace. Its zero value is all pods.
type podSet struct {
	namespace string
	filter    kube.Filter
}

// source is a fit.Source for one look at the cluster.
type source struct {
	read  func(podSet) ([]fit.Pod, error)
	reach func(namespace, claim string) (*corev1.NodeSelector, error)
	// left is how many more sets it reads by themselves.
	left int
	all  *fit.Listing
}

func (s *source) PodsOn(node string) ([]fit.Pod, error) {
	return s.pods(podSet{filter: kube.OnNode(node)}, func() ([]fit.Pod, error) { return s.all.PodsOn(node) })
}

func (s *source) PodsIn(namespace string) ([]fit.Pod, error) {
	return s.pods(podSet{namespace: namespace}, func() ([]fit.Pod, error) { return s.all.PodsIn(namespace) })
}

func (s *source) Reach(namespace, claim string) (*corev1.NodeSelector, error) {
	return s.reach(namespace, claim)
}

func (s *source) pods(set podSet, amongAll func() ([]fit.Pod, error)) ([]fit.Pod, error) {
	if s.left--; s.left >= 0 {
		pods, err := s.read(set)
		return slices.DeleteFunc(pods, func(pod fit.Pod) bool { return pod.Needs == nil }), err
	}
	if s.all == nil {
		pods, err := s.read(podSet{})
		if err != nil {
			return nil, err
		}
		s.all = fit.NewListing(pods, s.reach)
	}
	return amongAll()
}

// Once is the source of a caller that has no watches. It sends no request yet.
func Once(ctx context.Context, client kubernetes.Interface) fit.Source {
	return &source{left: fewSets, reach: NewVolumes(client).Within(ctx), read: func(set podSet) ([]fit.Pod, error) {
		return kube.List(ctx, client.CoreV1().Pods(set.namespace), set.filter, Trimmer())
	}}
}

// Watches follow the pods that were asked for lately. They are for one goroutine.
type Watches struct {
	pods    *kube.OnDemand[podSet, *kube.Mirror[fit.Pod]]
	volumes *Volumes
}

// Watch sends no request yet.
func Watch(life context.Context, client kubernetes.Interface, changed func()) *Watches {
	return &Watches{volumes: NewVolumes(client), pods: kube.NewOnDemand(life, func(ctx context.Context, set podSet) *kube.Mirror[fit.Pod] {
		return kube.Watch(ctx, client.CoreV1().Pods(set.namespace), set.filter, Trimmer(), changed)
	})}
}

// Source waits for the first listing of what it is asked for.
func (w *Watches) Source(ctx context.Context) fit.Source {
	s := &source{left: fewSets, reach: w.volumes.Within(ctx), read: func(set podSet) ([]fit.Pod, error) { return w.pods.Get(set).Await(ctx) }}
	if w.pods.Runs(podSet{}) {
		s.left = 0
	}
	return s
}

// Keep has the watches outlast the next Sweep, since the next free slot will need the same nodes' pods.
// Once they are many, only that of all pods is worth keeping.
func (w *Watches) Keep() {
	if w.pods.Keep(podSet{}); !w.pods.Runs(podSet{}) && w.pods.Count() <= fewSets {
		w.pods.KeepAll()
	}
}

// Sweep ends the watches that were not asked for.
func (w *Watches) Sweep() {
	if w.pods.Sweep(); w.pods.Count() == 0 {
		clear(w.volumes.known)
	}
}

// Trimmer gives a fit.PodOf under which alike pods of one controller share their needs. It is for one goroutine.
func Trimmer() func(*corev1.Pod) fit.Pod {
	// mostKept bounds what a watch of many days remembers of pods that are gone.
	const mostKept = 10_000
	kept := map[string]*fit.Needs{}
	return func(pod *corev1.Pod) fit.Pod {
		owner := metav1.GetControllerOfNoCopy(pod)
		switch {
		case !fit.Counts(pod):
			return fit.Pod{}
		case owner == nil || owner.Kind != "ReplicaSet" && owner.Kind != "DaemonSet":
			// Only these make all their pods from one template, with the same labels.
			return fit.PodOf(pod)
		case len(kept) >= mostKept:
			clear(kept)
		}
		key := fmt.Sprint(owner.UID, pod.Labels, fit.RequestsOf(pod))
		if kept[key] == nil {
			kept[key] = fit.NeedsOf(pod)
		}
		return fit.PodWith(pod, kept[key])
	}
}
