package lab

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/noderota/noderota/e2e/poll"
)

// ReadyCount follows how many pods of an app are ready, through every change.
type ReadyCount struct {
	mu     sync.Mutex
	ready  map[types.UID]bool
	fewest int
}

// CountReady waits until app has that many ready pods, and from then on counts until ctx ends.
func (l *Lab) CountReady(ctx context.Context, app string, pods int) (*ReadyCount, error) {
	c := &ReadyCount{ready: map[types.UID]bool{}}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(l.Client.CoreV1().RESTClient(), "pods", "", func(o *metav1.ListOptions) { o.LabelSelector = "app=" + app }),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(pod any) { c.note(pod, true) }, UpdateFunc: func(_, pod any) { c.note(pod, true) }, DeleteFunc: func(pod any) { c.note(pod, false) },
		},
	})
	go informer.RunWithContext(ctx)
	return c, poll.Until(ctx, func(context.Context) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.fewest = len(c.ready); c.fewest != pods {
			return fmt.Errorf("%s has %d ready pods, not %d", app, c.fewest, pods)
		}
		return nil
	})
}

func (c *ReadyCount) note(object any, exists bool) {
	if lost, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = lost.Obj
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if pod := object.(*corev1.Pod); exists && IsReady(pod) {
		c.ready[pod.UID] = true
	} else {
		delete(c.ready, pod.UID)
	}
	c.fewest = min(c.fewest, len(c.ready))
}

// Fewest is the lowest count so far.
func (c *ReadyCount) Fewest() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fewest
}
