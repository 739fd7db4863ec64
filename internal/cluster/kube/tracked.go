package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Remote is one object on the API server. An absent object is nil.
type Remote[O any] interface {
	// Watched is what a watch last showed. It costs no request and may lag.
	Watched(ctx context.Context) (O, error)
	Fetch(ctx context.Context) (O, error)
	// Swap replaces old, or creates the object if old is nil. It fails if the object has changed since.
	Swap(ctx context.Context, old, changed O) (O, error)
}

// Pointer is an Object that can be compared with nil.
type Pointer interface {
	Object
	comparable
}

// Tracked reads one object by watch, yet never shows it older than this process's own last write.
type Tracked[O Pointer] struct {
	remote Remote[O]
	// known is newer than the watch, until that catches up.
	known O
	// unsure is set by a failed write, which may have landed.
	unsure bool
	// beaten is the version with which the last write lost a race.
	beaten O
	// gone is set while the watch may still show an object that was found deleted.
	gone bool
}

// Track starts with no knowledge beyond the watch.
func Track[O Pointer](remote Remote[O]) *Tracked[O] { return &Tracked[O]{remote: remote} }

// Get returns the object, or nil if it is absent. It must not be changed.
func (t *Tracked[O]) Get(ctx context.Context) (O, error) {
	var none O
	watched, err := t.remote.Watched(ctx)
	switch {
	case err != nil:
		return none, err
	case t.beaten != none && watched != none && isOlder(t.beaten, watched):
		// That write has not landed, and the watch has shown the winner's.
		t.unsure, t.beaten = false, none
	case t.gone && watched == none:
		t.gone = false
	case t.unsure || t.gone || (t.known != none && watched == none):
		return t.Refresh(ctx)
	case t.known != none && isOlder(watched, t.known):
		return t.known, nil
	}
	t.known = none
	return watched, nil
}

// Refresh is Get with a request.
func (t *Tracked[O]) Refresh(ctx context.Context) (O, error) {
	var none O
	fetched, err := t.remote.Fetch(ctx)
	if apierrors.IsNotFound(err) {
		fetched, err = none, nil
	}
	if err != nil {
		return none, err
	}
	t.known, t.unsure, t.beaten, t.gone = fetched, false, none, fetched == none
	return fetched, nil
}

// Swap writes the object if it is still old.
func (t *Tracked[O]) Swap(ctx context.Context, old, changed O) (O, error) {
	var none O
	written, err := t.remote.Swap(ctx, old, changed)
	if t.beaten = none; apierrors.IsConflict(err) && !t.unsure && (t.known == none || !isOlder(old, t.known)) {
		t.beaten = old
	}
	if t.unsure, t.gone = err != nil, false; err == nil {
		t.known = written
	}
	return written, err
}

// LostRace tells whether a write failed only because another came first.
func LostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

func isOlder(a, b Object) bool {
	order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
	return err == nil && order < 0
}
