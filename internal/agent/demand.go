package agent

import "context"

// onDemand runs watches for as long as passes keep reading them, so that a node's cost follows its state.
type onDemand[Key comparable, Watch any] struct {
	start   func(context.Context, Key) Watch
	running map[Key]*demanded[Watch]
}

type demanded[Watch any] struct {
	watch Watch
	stop  context.CancelFunc
	read  bool
}

// only is the key where there is just one watch of a kind.
type only struct{}

func newOnDemand[Key comparable, Watch any](start func(context.Context, Key) Watch) *onDemand[Key, Watch] {
	return &onDemand[Key, Watch]{start: start, running: map[Key]*demanded[Watch]{}}
}

// get starts the watch if need be. It ends with life at the latest.
func (o *onDemand[Key, Watch]) get(life context.Context, key Key) Watch {
	entry, found := o.running[key]
	if !found {
		ctx, stop := context.WithCancel(life)
		entry = &demanded[Watch]{watch: o.start(ctx, key), stop: stop}
		o.running[key] = entry
	}
	entry.read = true
	return entry.watch
}

func (o *onDemand[Key, Watch]) sweep() {
	for key, entry := range o.running {
		if !entry.read {
			entry.stop()
			delete(o.running, key)
		}
		entry.read = false
	}
}
