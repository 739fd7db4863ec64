package kube

import (
	"context"
	"errors"
)

// Readable is a Remote that this process does not write.
type Readable[O Pointer] interface {
	Watched(ctx context.Context) (O, error)
	Fetch(ctx context.Context) (O, error)
}

// Follow is Track for a Readable, which is never shown older than its last Refresh.
func Follow[O Pointer](object Readable[O]) *Tracked[O] { return Track[O](readOnly[O]{object}) }

type readOnly[O Pointer] struct{ Readable[O] }

func (readOnly[O]) Swap(_ context.Context, old, _ O) (O, error) { return old, errors.ErrUnsupported }
