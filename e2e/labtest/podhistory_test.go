package labtest

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/noderota/noderota/e2e/lab"
)

// podHistory holds every version of every pod, in the API server's order.
type podHistory struct {
	lab     *testLab
	initial []corev1.Pod
	mu      sync.Mutex
	changes []podChange
}

type podChange struct {
	seen time.Time
	pod  *corev1.Pod
	gone bool
}

func (l *testLab) recordPods() *podHistory {
	l.t.Helper()
	pods := l.Client.CoreV1().Pods("")
	list, err := pods.List(l.ctx, metav1.ListOptions{})
	l.must(err)
	stream, err := watchtools.NewRetryWatcherWithContext(l.ctx, list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: pods.Watch})
	l.must(err)
	history := &podHistory{lab: l, initial: list.Items}
	go func() {
		for event := range stream.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok {
				history.mu.Lock()
				history.changes = append(history.changes, podChange{time.Now(), pod, event.Type == watch.Deleted})
				history.mu.Unlock()
			}
		}
	}()
	return history
}

func (h *podHistory) snapshot() []podChange {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.changes)
}

// fewestReady counts the ready pods with the app's label, at the worst moment.
func (h *podHistory) fewestReady(app string) int {
	ready := map[types.UID]bool{}
	note := func(pod *corev1.Pod, gone bool) {
		if delete(ready, pod.UID); !gone && pod.Labels["app"] == app && lab.IsReady(pod) {
			ready[pod.UID] = true
		}
	}
	for _, pod := range h.initial {
		note(&pod, false)
	}
	fewest := len(ready)
	for _, change := range h.snapshot() {
		note(change.pod, change.gone)
		fewest = min(fewest, len(ready))
	}
	return fewest
}

// appHistory is the part of a podHistory that is about one app.
type appHistory struct {
	pods *podHistory
	app  string
}

func (l *testLab) drainRecord(app string) appHistory { return appHistory{l.recordPods(), app} }

func (h appHistory) lowest() int { return h.pods.fewestReady(h.app) }

// newNodes has the node of each pod that was made after the start.
func (h appHistory) newNodes() []string {
	bound := map[types.UID]string{}
	for _, change := range h.pods.snapshot() {
		if pod := change.pod; pod.Labels["app"] == h.app && pod.Spec.NodeName != "" {
			bound[pod.UID] = pod.Spec.NodeName
		}
	}
	for _, pod := range h.pods.initial {
		delete(bound, pod.UID)
	}
	return slices.Collect(maps.Values(bound))
}
