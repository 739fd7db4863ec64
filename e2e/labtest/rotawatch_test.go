package labtest

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/noderota/noderota/e2e/lab"
)

// readyCount follows how many pods of an app are ready, through every change.
type readyCount struct {
	mu     sync.Mutex
	ready  map[types.UID]bool
	fewest int
}

// countReady starts from that many ready pods.
func (r *rota) countReady(app string, pods int) *readyCount {
	r.t.Helper()
	r.awaitReady(app, pods)
	c := &readyCount{ready: map[types.UID]bool{}, fewest: pods}
	note := func(object any, exists bool) {
		if lost, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = lost.Obj
		}
		pod := object.(*corev1.Pod)
		c.mu.Lock()
		defer c.mu.Unlock()
		wasReady := c.ready[pod.UID]
		c.ready[pod.UID] = exists && lab.IsReady(pod)
		maps.DeleteFunc(c.ready, func(_ types.UID, ready bool) bool { return !ready })
		if wasReady {
			c.fewest = min(c.fewest, len(c.ready))
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(r.Client.CoreV1().RESTClient(), "pods", "", func(o *metav1.ListOptions) { o.LabelSelector = "app=" + app }),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(o any) { note(o, true) }, UpdateFunc: func(_, o any) { note(o, true) }, DeleteFunc: func(o any) { note(o, false) },
		},
	})
	ctx, cancel := context.WithCancel(r.ctx)
	r.t.Cleanup(cancel)
	go informer.RunWithContext(ctx)
	r.eventually("the ready pods are counted", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return len(c.ready) == pods
	})
	return c
}

func (r *rota) expectAlwaysReady(c *readyCount, atLeast int) {
	r.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fewest < atLeast {
		r.t.Errorf("at one time only %d pods were ready, not %d", c.fewest, atLeast)
	}
}

// firstVersion is the place in the history at which a node first matched, from a place on.
func (r *rota) firstVersion(name, what string, from int, matches func(*corev1.Node) bool) int {
	r.t.Helper()
	i := slices.IndexFunc(r.history()[from:], func(node *corev1.Node) bool { return node.Name == name && matches(node) })
	if i < 0 {
		r.t.Fatalf("%s was never %s", name, what)
	}
	return from + i
}

// cordonedTogether returns each set of nodes that were cordoned at one time, as "a b".
func (r *rota) cordonedTogether() (sets []string) {
	r.t.Helper()
	cordoned := map[string]bool{}
	for _, node := range r.history() {
		cordoned[node.Name] = node.Spec.Unschedulable
		maps.DeleteFunc(cordoned, func(_ string, is bool) bool { return !is })
		if set := strings.Join(slices.Sorted(maps.Keys(cordoned)), " "); len(cordoned) > 1 && !slices.Contains(sets, set) {
			sets = append(sets, set)
		}
	}
	return sets
}

// notifyReceiver returns the flag that sends an agent's notifications here, and what has come, one a line.
func (l *testLab) notifyReceiver() (flag string, received *syncBuffer) {
	received = &syncBuffer{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		_, _ = received.Write(append(body, '\n'))
	}))
	l.t.Cleanup(server.Close)
	return "--notify-url=generic+" + server.URL + "/hook", received
}
