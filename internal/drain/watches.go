package drain

import (
	"context"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/noderota/noderota/internal/kube"
	"github.com/noderota/noderota/internal/rollout"
)

// watches opens a watch when a pass first asks for it, and closes it when passes stop asking.
type watches[Key comparable, Watch any] struct {
	start func(Key) (Watch, context.CancelFunc)
	open  map[Key]*openWatch[Watch]
}

type openWatch[Watch any] struct {
	watch Watch
	stop  context.CancelFunc
	idle  int
}

// maxIdlePasses keeps a watch open across the gaps between one pod's need of it and the next one's.
const maxIdlePasses = 20

func newWatches[Key comparable, Watch any](ctx context.Context, start func(context.Context, Key) Watch) *watches[Key, Watch] {
	return &watches[Key, Watch]{
		open: map[Key]*openWatch[Watch]{},
		start: func(key Key) (Watch, context.CancelFunc) {
			ctx, stop := context.WithCancel(ctx)
			return start(ctx, key), stop
		},
	}
}

func (w *watches[Key, Watch]) get(key Key) Watch {
	if w.open[key] == nil {
		watch, stop := w.start(key)
		w.open[key] = &openWatch[Watch]{watch: watch, stop: stop}
	}
	w.open[key].idle = 0
	return w.open[key].watch
}

func (w *watches[Key, Watch]) prune() {
	for key, open := range w.open {
		if open.idle++; open.idle > maxIdlePasses {
			open.stop()
			delete(w.open, key)
		}
	}
}

// budgetWatches is keyed by namespace.
type budgetWatches = watches[string, *kube.Mirror[*policyv1.PodDisruptionBudget]]

func newBudgetWatches(ctx context.Context, client kubernetes.Interface, changed func()) *budgetWatches {
	return newWatches(ctx, func(ctx context.Context, namespace string) *kube.Mirror[*policyv1.PodDisruptionBudget] {
		return kube.Watch(ctx, client.PolicyV1().PodDisruptionBudgets(namespace), kube.Filter{}, kube.Whole[*policyv1.PodDisruptionBudget], changed)
	})
}

type workloadWatches = watches[rollout.Ref, *rollout.Follower]

func newWorkloadWatches(ctx context.Context, client kubernetes.Interface, changed func()) *workloadWatches {
	return newWatches(ctx, func(ctx context.Context, workload rollout.Ref) *rollout.Follower {
		return rollout.Follow(ctx, client, workload, changed)
	})
}
