package fleet

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/internal/cluster/kube"
)

// scene is the cluster at the moment of a reboot command.
type scene struct {
	node    *corev1.Node
	holders []string
	pods    []corev1.Pod
}

// judgeReboot checks promise 1. The host waits for it, also through an outage of the API server.
func (r *referee) judgeReboot(a *Agent, taken bool) {
	var s scene
	if err := lab.Until(r.fleet.ctx, func(ctx context.Context) (err error) { s, err = r.sceneOf(ctx, a); return err }); err != nil {
		if r.fleet.ctx.Err() == nil {
			r.fleet.fault(fmt.Sprintf("the reboot of %s could not be judged: %v", a.Name, err))
		}
		return
	}
	broken := func(how string) { r.fleet.fault(fmt.Sprintf("promise 1: %s was rebooted %s", a.Name, how)) }
	if !slices.Contains(s.holders, a.Name) {
		broken("without the lock")
	}
	if !s.node.Spec.Unschedulable {
		broken("without a cordon")
	}
	for _, pod := range s.pods {
		if mustLeave(&pod, a) {
			broken("under pod " + pod.Name)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := r.nodes[a.Name]; taken && w != nil {
		w.asked = &ask{node: s.node, reboots: a.Node.Reboots()}
	}
}

func (r *referee) sceneOf(ctx context.Context, a *Agent) (s scene, err error) {
	client, where := r.fleet.lab.Client, a.settings.Lock
	if s.node, err = client.CoreV1().Nodes().Get(ctx, a.Name, metav1.GetOptions{}); err != nil {
		return s, err
	}
	lease, err := client.CoordinationV1().Leases(where.Namespace).Get(ctx, where.Name, metav1.GetOptions{})
	if err == nil {
		s.holders = Holders(lease.Annotations)
	} else if !apierrors.IsNotFound(err) {
		return s, err
	}
	pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: kube.OnNode(a.Name).Fields, LabelSelector: a.settings.Drain.PodSelector})
	if err != nil {
		return s, err
	}
	s.pods = pods.Items
	return s, nil
}

func mustLeave(pod *corev1.Pod, a *Agent) bool {
	owner := metav1.GetControllerOf(pod)
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	toleratesCordon := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Key == corev1.TaintNodeUnschedulable || t.Key == ""
	})
	notWaitedFor := pod.DeletionTimestamp != nil && a.settings.Drain.SkipWaitForDeleteTimeout > 0
	// Only a pod with an owner can come back after the drain took it.
	stays := static || owner != nil && (owner.Kind == "DaemonSet" || toleratesCordon)
	return !stays && !notWaitedFor && !a.settings.ForceReboot
}
