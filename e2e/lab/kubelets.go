package lab

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"

	"github.com/noderota/noderota/internal/cluster/kube"
)

// UnsimulatedLabel hides a Node or a pod from the simulated kubelets, whatever its value.
const UnsimulatedLabel = "lab.noderota.io/unsimulated"

// job names a pod, or without a namespace a node.
type job struct{ namespace, name string }

// kubelets simulates the kubelets of all nodes, from one watch of pods and one of nodes.
type kubelets struct {
	client kubernetes.Interface
	queue  workqueue.TypedDelayingInterface[job]
	pods   *kube.Mirror[*corev1.Pod]
	stop   func()

	mu        sync.Mutex
	nodes     map[string]*Node
	rules     []rule
	runs      map[types.UID]*podRun
	addresses int
}

func startKubelets(start context.Context, client kubernetes.Interface) (*kubelets, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(start))
	k := &kubelets{
		client: client, queue: workqueue.NewTypedDelayingQueue[job](),
		nodes: map[string]*Node{}, runs: map[types.UID]*podRun{},
	}
	changed := kube.NewSignal()
	filter := kube.Filter{Labels: "!" + UnsimulatedLabel, Fields: "spec.nodeName!="}
	k.pods = kube.Watch(ctx, client.CoreV1().Pods(""), filter, kube.Whole[*corev1.Pod], changed.Raise)
	var workers sync.WaitGroup
	workers.Go(func() { k.queueChangedPods(ctx, changed) })
	for range 16 {
		workers.Go(func() { k.work(ctx) })
	}
	k.stop = func() {
		k.forget()
		cancel()
		k.queue.ShutDown()
		workers.Wait()
	}
	_, err := k.pods.Await(start)
	return k, err
}

func (k *kubelets) queueChangedPods(ctx context.Context, changed kube.Signal) {
	seen := map[types.UID]string{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
		pods, _ := k.pods.Items()
		versions := make(map[types.UID]string, len(pods))
		for _, pod := range pods {
			versions[pod.UID] = pod.ResourceVersion
			if seen[pod.UID] != pod.ResourceVersion {
				k.queue.Add(job{pod.Namespace, pod.Name})
			}
		}
		seen = versions
	}
}

// queuePods queues the pods of one node, or of all when node is empty.
// While the watch is down there are none, and all are queued when it is back.
func (k *kubelets) queuePods(node string) {
	pods, _ := k.pods.Items()
	for _, pod := range pods {
		if node == "" || pod.Spec.NodeName == node {
			k.queue.Add(job{pod.Namespace, pod.Name})
		}
	}
}

func (k *kubelets) work(ctx context.Context) {
	for {
		next, closed := k.queue.Get()
		if closed {
			return
		}
		simulate := k.syncPod
		if next.namespace == "" {
			simulate = k.syncNode
		}
		again, err := simulate(ctx, next)
		if err != nil && !apierrors.IsNotFound(err) {
			again = 100 * time.Millisecond
		}
		if again > 0 {
			k.queue.AddAfter(next, again)
		}
		k.queue.Done(next)
	}
}

func (k *kubelets) node(name string) *Node {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.nodes[name]
}

func (k *kubelets) forget() {
	k.mu.Lock()
	nodes := k.nodes
	k.nodes, k.rules, k.runs = map[string]*Node{}, nil, map[types.UID]*podRun{}
	k.mu.Unlock()
	for _, node := range nodes {
		node.retire()
	}
}

func (k *kubelets) syncPod(ctx context.Context, j job) (again time.Duration, err error) {
	pod, found, err := k.pods.Get(j.namespace, j.name)
	if !found {
		return 0, err
	}
	node := k.node(pod.Spec.NodeName)
	if node == nil {
		return 0, nil
	}
	step := k.nextStep(pod, node.snapshot(), time.Now())
	pods := k.client.CoreV1().Pods(pod.Namespace)
	if step.status != nil {
		changed := pod.DeepCopy()
		changed.Status = *step.status
		_, err = pods.UpdateStatus(ctx, changed, metav1.UpdateOptions{})
	}
	if err == nil && step.remove {
		err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	}
	return step.again, err
}
