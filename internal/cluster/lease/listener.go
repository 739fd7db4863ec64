package lease

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/rota/lock"
)

const (
	// A watch that lasts less than steadyWatch is opened again only after a pause.
	steadyWatch, watchTimeout = time.Second, 7 * time.Minute
	firstPause, longestPause  = 200 * time.Millisecond, 8 * time.Second
)

// Listener is one agent's watch of the Lease. Unlike a kube.Mirror it keeps the last version that its selector let
// through, and it changes that selector with one request.
type Listener struct {
	Client
	node    string
	changed func()
	loaded  chan struct{}
	retune  kube.Signal

	mu        sync.Mutex
	attention lock.Attention
	lease     *coordinationv1.Lease
	// stale says that the Lease may have changed unheard.
	stale   bool
	failure error
}

// Listen reads the Lease at once, and watches it from the first Attend until ctx ends.
func Listen(ctx context.Context, client Client, node string, changed func()) *Listener {
	l := &Listener{Client: client, node: node, changed: changed, loaded: make(chan struct{}), retune: kube.NewSignal()}
	go l.run(ctx)
	return l
}

// Watched is the last version heard, or nil if there is no Lease. It fails while the API server cannot be reached.
func (l *Listener) Watched(ctx context.Context) (*coordinationv1.Lease, error) {
	select {
	case <-l.loaded:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lease, l.failure
}

// IsStale tells whether there may be a later version that this agent is not to hear.
func (l *Listener) IsStale() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stale
}

// Attend says how much to hear from now on.
func (l *Listener) Attend(attention lock.Attention) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.attention != attention {
		l.attention = attention
		l.retune.Raise()
	}
}

func (l *Listener) run(ctx context.Context) {
	version, err := l.list(ctx)
	close(l.loaded)
	if err == nil {
		select {
		case <-l.retune:
		case <-ctx.Done():
		}
	}
	for pause := firstPause; ctx.Err() == nil; {
		began, retuned := time.Now(), false
		if err == nil {
			version, retuned, err = l.follow(ctx, version)
		}
		if retuned || time.Since(began) > steadyWatch {
			pause = firstPause
		} else {
			sleep(ctx, wait.Jitter(pause, 1))
			pause = min(2*pause, longestPause)
		}
		if err != nil {
			version, err = l.list(ctx)
		}
	}
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}

func (l *Listener) list(ctx context.Context) (version string, err error) {
	list, err := l.API.CoordinationV1().Leases(l.Where.Namespace).List(ctx, metav1.ListOptions{FieldSelector: kube.Named(l.Where.Name).Fields})
	l.update(func() {
		if l.failure = err; err != nil {
			return
		}
		if version, l.lease, l.stale = list.ResourceVersion, nil, false; len(list.Items) > 0 {
			l.lease = kube.Whole(&list.Items[0])
		}
	})
	return version, err
}

// follow watches until the watch ends or the attention changes. It returns the version to go on from.
func (l *Listener) follow(ctx context.Context, version string) (_ string, retuned bool, err error) {
	options := metav1.ListOptions{
		FieldSelector: kube.Named(l.Where.Name).Fields, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(wait.Jitter(watchTimeout, 1).Seconds())),
	}
	var attention lock.Attention
	l.update(func() {
		attention, options.LabelSelector, options.ResourceVersion = l.attention, selectorOf(l.node, l.attention), version
		l.stale = l.stale || (l.lease != nil && !Hears(l.lease, l.node, attention))
	})
	stream, err := l.API.CoordinationV1().Leases(l.Where.Namespace).Watch(ctx, options)
	if err != nil {
		if !apierrors.IsResourceExpired(err) {
			l.update(func() { l.failure = err })
		}
		return "", false, err
	}
	defer stream.Stop()
	for {
		select {
		case <-l.retune:
			if l.IsStale() {
				// With no version, a watch begins with the Lease as it is, if its selector lets that through.
				version = ""
			}
			return version, true, nil
		case event, open := <-stream.ResultChan():
			if !open {
				return version, false, nil
			}
			heard, isLease := event.Object.(*coordinationv1.Lease)
			if !isLease {
				return "", false, apierrors.FromObject(event.Object)
			}
			version = heard.ResourceVersion
			l.hear(event.Type, kube.Whole(heard), attention)
		}
	}
}

func (l *Listener) hear(kind watch.EventType, heard *coordinationv1.Lease, attention lock.Attention) {
	l.update(func() {
		switch {
		case kind == watch.Bookmark:
		case kind != watch.Deleted:
			l.lease, l.stale = heard, false
		case Hears(nil, l.node, attention) || !MayGoUnheard(l.lease):
			l.lease, l.stale = nil, false
		default:
			l.stale = true
		}
	})
}

func (l *Listener) update(change func()) {
	l.mu.Lock()
	lease, stale, failed := l.lease, l.stale, l.failure != nil
	change()
	differs := lease != l.lease || stale != l.stale || failed != (l.failure != nil)
	l.mu.Unlock()
	if differs {
		l.changed()
	}
}
