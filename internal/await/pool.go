package await

import "context"

// pool runs a watch for as long as each look at the cluster asks for it.
type pool[K comparable, W any] struct {
	start   func(context.Context, K) W
	running map[K]*pooled[W]
}

type pooled[W any] struct {
	watch W
	stop  context.CancelFunc
	used  bool
}

func newPool[K comparable, W any](start func(context.Context, K) W) *pool[K, W] {
	return &pool[K, W]{start: start, running: map[K]*pooled[W]{}}
}

func (p *pool[K, W]) use(ctx context.Context, key K) W {
	entry := p.running[key]
	if entry == nil {
		entry = &pooled[W]{}
		ctx, entry.stop = context.WithCancel(ctx)
		entry.watch = p.start(ctx, key)
		p.running[key] = entry
	}
	entry.used = true
	return entry.watch
}

// sweep stops what has not been used since the last sweep.
func (p *pool[K, W]) sweep() {
	for key, entry := range p.running {
		if !entry.used {
			entry.stop()
			delete(p.running, key)
		}
		entry.used = false
	}
}
