package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/agent/alerts"
	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/object"
	"github.com/noderota/noderota/internal/cluster/rollout"
	"github.com/noderota/noderota/internal/cluster/room"
	"github.com/noderota/noderota/internal/cluster/snapshot"
	"github.com/noderota/noderota/internal/drain"
	"github.com/noderota/noderota/internal/drain/fit"
	"github.com/noderota/noderota/internal/gate"
	"github.com/noderota/noderota/internal/settings"
	"github.com/noderota/noderota/internal/state/balancer"
	"github.com/noderota/noderota/internal/state/lock"
	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/state/policy"
	"github.com/noderota/noderota/internal/state/workload"
	"github.com/noderota/noderota/internal/turn"
)

// apiCluster is the Cluster of a real API server.
type apiCluster struct {
	lease.Client
	workloadChanged kube.Signal
	name            string
	checker         *alerts.Checker
	objects         *object.Reader
	fresh           freshWorkloads

	budgets *snapshot.Budgets
	room    *room.Watches
	// nodes is keyed by name, which is empty for all.
	nodes     *kube.OnDemand[string, *kube.Mirror[node.Summary]]
	kured     *kube.OnDemand[only, *kube.Mirror[lock.Kured]]
	services  *kube.OnDemand[only, *kube.Mirror[*balancer.Service]]
	endpoints *kube.OnDemand[types.NamespacedName, *kube.Mirror[[]string]]
	// pods is keyed by node, which is empty for those that have none.
	pods      *kube.OnDemand[string, *kube.Mirror[*corev1.Pod]]
	workloads *kube.OnDemand[workload.Ref, *rollout.Follower]
	drains    *kube.OnDemand[drainKey, *drain.Drain]
}

// drainKey starts a drain anew when the policy changes its settings.
type drainKey struct {
	since    time.Time
	settings policy.Drain
}

// only is the key where there is just one watch of a kind.
type only struct{}

func newAPICluster(life context.Context, c settings.Agent, client lease.Client, checker *alerts.Checker, changed func()) *apiCluster {
	api := client.API
	kuredLock := func(ds *appsv1.DaemonSet) lock.Kured { return lease.KuredOf(ds, c.Lock.Kured) }
	workloadChanged := kube.NewSignal()
	cluster := &apiCluster{
		Client: client, name: c.NodeID, checker: checker, workloadChanged: workloadChanged, objects: object.NewReader(api),
		nodes: kube.NewOnDemand(life, func(ctx context.Context, name string) *kube.Mirror[node.Summary] {
			filter := kube.Named(name)
			if name == "" {
				filter = kube.Filter{}
			}
			return kube.Watch(ctx, api.CoreV1().Nodes(), filter, node.Summarize, changed)
		}),
		budgets: snapshot.WatchBudgets(life, api, changed), room: room.Watch(life, api, changed),
		kured: kube.NewOnDemand(life, func(ctx context.Context, _ only) *kube.Mirror[lock.Kured] {
			return kube.Watch(ctx, api.AppsV1().DaemonSets(c.Lock.Kured.Namespace), kube.Named(c.Lock.Kured.Name), kuredLock, changed)
		}),
		services: kube.NewOnDemand(life, func(ctx context.Context, _ only) *kube.Mirror[*balancer.Service] {
			return kube.Watch(ctx, api.CoreV1().Services(""), kube.Filter{}, balancer.Trim, changed)
		}),
		endpoints: kube.NewOnDemand(life, func(ctx context.Context, service types.NamespacedName) *kube.Mirror[[]string] {
			return kube.Watch(ctx, api.DiscoveryV1().EndpointSlices(service.Namespace), kube.OfService(service.Name), balancer.ReadyNodes, changed)
		}),
		pods: kube.NewOnDemand(life, func(ctx context.Context, node string) *kube.Mirror[*corev1.Pod] {
			return kube.Watch(ctx, api.CoreV1().Pods(""), kube.OnNode(node), slimPod, changed)
		}),
		workloads: kube.NewOnDemand(life, func(ctx context.Context, ref workload.Ref) *rollout.Follower {
			return rollout.Follow(ctx, api, ref, func() { workloadChanged.Raise(); changed() })
		}),
		drains: kube.NewOnDemand(life, func(ctx context.Context, key drainKey) *drain.Drain {
			return drain.Start(ctx, api, client.Clock, drain.Options{Node: c.NodeID, Settings: key.settings, Since: key.since, ByAgent: true}, changed)
		}),
	}
	cluster.fresh = freshWorkloads{client: api, node: c.NodeID, followers: cluster.workloads}
	return cluster
}

func slimPod(pod *corev1.Pod) *corev1.Pod {
	pod.ManagedFields, pod.Spec.Volumes = nil, nil
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool { return key != corev1.MirrorPodAnnotationKey && !workload.IsWishKey(key) })
	return pod
}

func (c *apiCluster) Sweep() {
	c.nodes.Sweep()
	c.budgets.Sweep()
	c.room.Sweep()
	c.kured.Sweep()
	c.services.Sweep()
	c.endpoints.Sweep()
	c.pods.Sweep()
	c.workloads.Sweep()
	c.drains.Sweep()
}

func (c *apiCluster) Nodes(ctx context.Context) ([]node.Summary, error) {
	return c.nodes.Get("").Await(ctx)
}

// fewNodes is how many are watched one by one.
const fewNodes = 4

func (c *apiCluster) Node(ctx context.Context, name string) (node.Summary, error) {
	key := name
	if c.nodes.Runs("") || (!c.nodes.Runs(name) && c.nodes.KeepAll() >= fewNodes) {
		key = ""
	}
	mirror := c.nodes.Get(key)
	select {
	case <-mirror.Loaded():
	case <-ctx.Done():
	}
	n, _, err := mirror.Get("", name)
	return n, err
}

func (c *apiCluster) Budgets(ctx context.Context, need gate.Need) ([]gate.Budget, error) {
	return c.budgets.Read(ctx, need)
}

func (c *apiCluster) Room(ctx context.Context) fit.Source { return c.room.Source(ctx) }

func (c *apiCluster) Obstructs(ctx context.Context, obstacle turn.Obstacle) (bool, error) {
	return drain.Obstructs(ctx, c.API, obstacle, c.Clock.Now())
}

func (c *apiCluster) KeepWatches() {
	c.room.Keep()
	c.nodes.KeepAll()
	c.kured.KeepAll()
	c.services.KeepAll()
	c.endpoints.KeepAll()
	c.workloads.KeepAll()
}

func (c *apiCluster) HasOneNode(ctx context.Context) (bool, error) {
	nodes, err := c.API.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 2})
	if err != nil {
		return false, fmt.Errorf("counting the nodes: %w", err)
	}
	return len(nodes.Items) == 1, nil
}

func (c *apiCluster) FetchNode(ctx context.Context, name string) (*corev1.Node, error) {
	return c.API.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
}

func (c *apiCluster) Kured(ctx context.Context, how Freshness) (lock.Kured, error) {
	if how == Fresh {
		return lease.FetchKured(ctx, c.API, c.Where.Kured)
	}
	stored, err := c.kured.Get(only{}).Await(ctx)
	if len(stored) == 0 {
		return lock.Kured{}, err
	}
	return stored[0], nil
}

func (c *apiCluster) CountReady(ctx context.Context, moved []workload.Moved) []workload.Moved {
	_ = rollout.CountReady(ctx, c.API, moved, c.Clock.Now()) // such a workload is held to all the pods that it wants
	return moved
}

func (c *apiCluster) Moved(ctx context.Context, ref workload.Ref) ([]workload.Moved, error) {
	byNode, err := kube.List(ctx, c.API.CoreV1().Nodes(), kube.Filter{}, func(n *corev1.Node) []workload.Moved { return node.MovedOf(n, ref) })
	return slices.Concat(byNode...), err
}

func (c *apiCluster) Workload(ctx context.Context, ref workload.Ref, how Freshness) (workload.Status, error) {
	if !ref.Kind.HasRevisions() {
		return rollout.ReadAny(ctx, c.API, ref, c.Clock.Now())
	}
	if how == Fresh {
		return c.fresh.read(ctx, ref, c.Clock.Now())
	}
	// A workload that is still loading would pass for a closed gate, and cost the node its turn.
	for follower := c.workloads.Get(ref); ; {
		status, err := follower.Status(c.Clock.Now())
		if !errors.Is(err, kube.ErrLoading) {
			return status, err
		}
		select {
		case <-c.workloadChanged:
		case <-ctx.Done():
			return status, err
		}
	}
}

func (c *apiCluster) Pods(ctx context.Context, how Freshness) ([]*corev1.Pod, error) {
	if how == Fresh {
		return kube.List(ctx, c.API.CoreV1().Pods(""), kube.OnNode(c.name), slimPod)
	}
	return c.pods.Get(c.name).Await(ctx)
}

func (c *apiCluster) UnscheduledPods(ctx context.Context) ([]*corev1.Pod, error) {
	return c.pods.Get("").Await(ctx)
}

func (c *apiCluster) PodsOf(ctx context.Context, set *appsv1.DaemonSet, node string) ([]*corev1.Pod, error) {
	filter := kube.OnNode(node)
	filter.Labels = metav1.FormatLabelSelector(set.Spec.Selector)
	return kube.List(ctx, c.API.CoreV1().Pods(set.Namespace), filter, slimPod)
}

func (c *apiCluster) DaemonSet(ctx context.Context, ref workload.Ref) (*appsv1.DaemonSet, error) {
	return c.API.AppsV1().DaemonSets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
}

func (c *apiCluster) DaemonSets(ctx context.Context) ([]DaemonSet, error) {
	return kube.List(ctx, c.API.AppsV1().DaemonSets(metav1.NamespaceAll), kube.Filter{}, func(set *appsv1.DaemonSet) DaemonSet {
		daemon := turn.Daemon{Namespace: set.Namespace, Name: set.Name, Revision: workload.RevisionOf(set), MinReadySeconds: set.Spec.MinReadySeconds}
		return DaemonSet{daemon, workload.PlacementOfDaemonSet(set), set.Status.NumberReady > 0}
	})
}

func (c *apiCluster) Balancers(ctx context.Context) ([]balancer.Service, error) {
	services, err := c.services.Get(only{}).Await(ctx)
	if err != nil {
		return nil, err
	}
	return balancer.Complete(services, func(s balancer.Service) ([][]string, error) {
		return c.endpoints.Get(types.NamespacedName{Namespace: s.Namespace, Name: s.Name}).Await(ctx)
	})
}

func (c *apiCluster) Required(ctx context.Context, required policy.Requirement) (policy.Finding, error) {
	return c.objects.Read(ctx, required)
}

func (c *apiCluster) Alerts(ctx context.Context, rules policy.AlertRules, node string) (alerts.Finding, error) {
	checker, err := c.checker.With(rules)
	if err != nil {
		return alerts.Finding{}, err
	}
	return checker.Check(ctx, node)
}

func (c *apiCluster) Drain(ctx context.Context, since time.Time, settings policy.Drain, guard drain.Guard) drain.Progress {
	return c.drains.Get(drainKey{since, settings}).Pass(ctx, c.fresh.duringDrain(guard))
}

func (c *apiCluster) UndoSurges(ctx context.Context) error {
	return drain.UndoSurges(ctx, c.API, c.name)
}
