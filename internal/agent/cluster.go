package agent

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/alerts"
	"github.com/noderota/noderota/internal/config"
	"github.com/noderota/noderota/internal/drain"
	"github.com/noderota/noderota/internal/kube"
	"github.com/noderota/noderota/internal/lock"
	"github.com/noderota/noderota/internal/node"
	"github.com/noderota/noderota/internal/rollout"
	"github.com/noderota/noderota/internal/turn"
)

// apiCluster is the Cluster of a real API server.
type apiCluster struct {
	lock.Client
	life    context.Context
	name    string
	checker *alerts.Checker

	nodes     *onDemand[only, *kube.Mirror[node.Summary]]
	kured     *onDemand[only, *kube.Mirror[string]]
	pods      *onDemand[only, *kube.Mirror[*corev1.Pod]]
	workloads *onDemand[rollout.Ref, *rollout.Follower]
	drains    *onDemand[time.Time, *drain.Drain]
}

func newAPICluster(life context.Context, c config.Agent, client lock.Client, checker *alerts.Checker, changed func()) *apiCluster {
	api := client.API
	kuredLock := func(ds *appsv1.DaemonSet) string { return ds.Annotations[c.Lock.KuredAnnotation] }
	return &apiCluster{
		Client: client, life: life, name: c.NodeID, checker: checker,
		nodes: newOnDemand(func(ctx context.Context, _ only) *kube.Mirror[node.Summary] {
			return kube.Watch(ctx, api.CoreV1().Nodes(), kube.Filter{}, node.Summarize, changed)
		}),
		kured: newOnDemand(func(ctx context.Context, _ only) *kube.Mirror[string] {
			return kube.Watch(ctx, api.AppsV1().DaemonSets(c.Lock.KuredNamespace), kube.Named(c.Lock.KuredName), kuredLock, changed)
		}),
		pods: newOnDemand(func(ctx context.Context, _ only) *kube.Mirror[*corev1.Pod] {
			return kube.Watch(ctx, api.CoreV1().Pods(""), kube.OnNode(c.NodeID), slimPod, changed)
		}),
		workloads: newOnDemand(func(ctx context.Context, ref rollout.Ref) *rollout.Follower {
			return rollout.Follow(ctx, api, ref, changed)
		}),
		drains: newOnDemand(func(ctx context.Context, _ time.Time) *drain.Drain {
			return drain.Start(ctx, api, client.Clock, drain.Options{Node: c.NodeID, Settings: c.Drain}, changed)
		}),
	}
}

func slimPod(pod *corev1.Pod) *corev1.Pod {
	pod.ManagedFields, pod.Annotations, pod.Spec.Volumes = nil, nil, nil
	return pod
}

func (c *apiCluster) Sweep() {
	c.nodes.sweep()
	c.kured.sweep()
	c.pods.sweep()
	c.workloads.sweep()
	c.drains.sweep()
}

func (c *apiCluster) Nodes(ctx context.Context) ([]node.Summary, error) {
	return c.nodes.get(c.life, only{}).Await(ctx)
}

func (c *apiCluster) FetchNode(ctx context.Context, name string) (*corev1.Node, error) {
	return c.API.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
}

func (c *apiCluster) KuredLock(ctx context.Context, how Freshness) (string, error) {
	if how == Fresh {
		return lock.FetchKured(ctx, c.API, c.Where)
	}
	stored, err := c.kured.get(c.life, only{}).Await(ctx)
	if len(stored) == 0 {
		return "", err
	}
	return stored[0], nil
}

func (c *apiCluster) Workload(ctx context.Context, ref rollout.Ref, how Freshness) (rollout.Status, error) {
	if how == Fresh {
		return rollout.Read(ctx, c.API, ref, c.Clock.Now())
	}
	return c.workloads.get(c.life, ref).Status(c.Clock.Now())
}

func (c *apiCluster) Pods(ctx context.Context, how Freshness) ([]*corev1.Pod, error) {
	if how == Fresh {
		return kube.List(ctx, c.API.CoreV1().Pods(""), kube.OnNode(c.name), slimPod)
	}
	return c.pods.get(c.life, only{}).Await(ctx)
}

func (c *apiCluster) DaemonSetBelongs(ctx context.Context, daemon turn.Daemon, site rollout.Site) (bool, error) {
	ds, err := c.API.AppsV1().DaemonSets(daemon.Namespace).Get(ctx, daemon.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return ds.DeletionTimestamp == nil && rollout.PlacementOf(&ds.Spec.Template.Spec).Admits(site), nil
}

func (c *apiCluster) Alerts(ctx context.Context) (alerts.Finding, error) {
	return c.checker.Check(ctx, c.name)
}

func (c *apiCluster) Drain(ctx context.Context, since time.Time, guard drain.Guard) drain.Progress {
	return c.drains.get(c.life, since).Pass(ctx, guard)
}

func (c *apiCluster) UndoSurges(ctx context.Context) error {
	return drain.UndoSurges(ctx, c.API, c.name)
}
