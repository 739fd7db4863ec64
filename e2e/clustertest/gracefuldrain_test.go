//go:build e2e

package clustertest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/cluster"
	"github.com/noderota/noderota/internal/cluster/pod/isolation"
	"github.com/noderota/noderota/internal/cluster/workload"
	"github.com/noderota/noderota/internal/drain/surge"
)

const (
	webhookValues = "gracefulDrain: {enabled: true, delay: 6s, %s}"
	webhookPods   = isolation.ComponentLabel + "=" + isolation.WebhookComponent
	webPDB        = `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
`
)

// servedApps are "web", with two replicas and a PDB, and "lone", with one replica that asks for surge.
type servedApps struct{ namespace string }

// TestGracefulDrainFailsNoRequest runs its scenarios in order, on two nodes and one release.
func TestGracefulDrainFailsNoRequest(t *testing.T) {
	shared.OnlyNodes(t, 2)
	release := shared.Install(t, "gracefulDrain: {enabled: false}")
	apps := servedApps{shared.Namespace(t)}
	shared.Apply(t, apps.namespace, cluster.WebApp("web", 2, "")+"---"+webPDB+"---"+cluster.WebApp("lone", 1, surge.Annotation+`: "true"`))
	apps.settle(t)
	apps.control(t, "rolling update of the app", apps.restart)
	apps.control(t, "roll", func(t *testing.T) { shared.StartRoll(t).Wait(t) })

	lone := apps.pods(t, "app=lone")[0]
	release.Upgrade(t, fmt.Sprintf(webhookValues, ""))
	// No pause before this one: it also shows that the webhook answers as soon as Helm returns.
	apps.scenario(t, "surge of a lone replica", func(t *testing.T) {
		err := shared.Client.CoreV1().Pods(apps.namespace).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: lone.Name}})
		if !apierrors.IsTooManyRequests(err) {
			t.Fatalf("the eviction got %v", err)
		}
		shared.Kubectl(t, "wait", "--for=delete", "pod/"+lone.Name, "-n", apps.namespace, "--timeout", cluster.Patience.String())
	})
	apps.scenario(t, "rolling update of the app", apps.restart)
	apps.scenario(t, "upgrade of the webhook during a rolling update", func(t *testing.T) {
		shared.Kubectl(t, "rollout", "restart", "deployment/web", "-n", apps.namespace)
		release.Upgrade(t, fmt.Sprintf(webhookValues, "podLabels: {upgraded: yes}"))
	})
	apps.scenario(t, "roll with a replica killed in mid-drain", func(t *testing.T) {
		roll := shared.StartRoll(t)
		apps.awaitIsolation(t)
		killWebhookReplica(t)
		roll.Wait(t)
	})
	apps.scenario(t, "kubectl drain with two replicas", drainEachNode)
	release.Upgrade(t, fmt.Sprintf(webhookValues, "podLabels: {upgraded: yes}, replicas: 1"))
	apps.scenario(t, "kubectl drain with one replica", drainEachNode)

	t.Run("uninstall while a pod is held", func(t *testing.T) {
		shared.Kubectl(t, "annotate", "pods", "-l", "app=web", "-n", apps.namespace, "noderota.io/drain-delay=12s")
		pod := apps.pods(t, "app=web")[0]
		_ = shared.Client.CoreV1().Pods(apps.namespace).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}})
		apps.awaitIsolation(t)
		// A replica that is stopping could still remove the pod.
		shared.Kubectl(t, "delete", "clusterrolebinding", "noderota-graceful-drain")
		release.Uninstall(t, "--no-hooks")
		shared.Kubectl(t, "wait", "--for=jsonpath={.status.reason}=DeadlineExceeded", "pod/"+pod.Name, "-n", apps.namespace, "--timeout", cluster.Patience.String())
		shared.Kubectl(t, "delete", "pod", pod.Name, "-n", apps.namespace)
	})
}

// control shows that the load balancer does lose requests while the webhook is off.
func (a servedApps) control(t *testing.T, name string, disrupt func(*testing.T)) {
	t.Run("without the webhook, "+name, func(t *testing.T) {
		web, lone := shared.StartTraffic(t, a.namespace, "web"), shared.StartTraffic(t, a.namespace, "lone")
		disrupt(t)
		a.settle(t)
		report := web.Stop(lone)
		if t.Log(report); report.Failed == 0 {
			t.Error("no request failed")
		}
	})
}

// scenario ends once the apps are whole again, with no pod left isolated or released.
func (a servedApps) scenario(t *testing.T, name string, disrupt func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		web, lone := shared.StartTraffic(t, a.namespace, "web"), shared.StartTraffic(t, a.namespace, "lone")
		disrupt(t)
		a.settle(t)
		web.ExpectNoFailure(t, lone)
	})
}

func (a servedApps) pods(t *testing.T, selector string) []corev1.Pod {
	t.Helper()
	list, err := shared.Client.CoreV1().Pods(a.namespace).List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		t.Fatal(err)
	}
	return list.Items
}

func (a servedApps) settle(t *testing.T) {
	t.Helper()
	shared.Noderota(t, "wait", "deployment/web", "deployment/lone", "-n", a.namespace, "--timeout", cluster.Patience.String())
	cluster.Eventually(t, "three ready pods and no other", func() error {
		pods := a.pods(t, "")
		odd := slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			_, isolated := isolation.Deadline(&pod)
			return isolated || surge.IsReleased(&pod) || !workload.IsReady(&pod)
		})
		if odd || len(pods) != 3 {
			return errors.New(shared.Kubectl(t, "get", "pods", "-n", a.namespace, "--show-labels"))
		}
		return nil
	})
}

func (a servedApps) restart(t *testing.T) {
	shared.Kubectl(t, "rollout", "restart", "deployment/web", "-n", a.namespace)
}

func (a servedApps) awaitIsolation(t *testing.T) {
	t.Helper()
	cluster.Eventually(t, "an isolated pod", func() error {
		if len(a.pods(t, isolation.Label)) == 0 {
			return errors.New("there is none")
		}
		return nil
	})
}

func drainEachNode(t *testing.T) {
	for _, node := range shared.Nodes {
		shared.Kubectl(t, "drain", node, "--ignore-daemonsets", "--timeout", cluster.Patience.String())
		shared.Kubectl(t, "uncordon", node)
	}
}

// killWebhookReplica sends SIGKILL to one replica's process, from its node.
func killWebhookReplica(t *testing.T) {
	t.Helper()
	list, err := shared.Client.CoreV1().Pods(cluster.ReleaseNamespace).List(t.Context(), metav1.ListOptions{LabelSelector: webhookPods})
	if err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil && workload.IsReady(&pod) })
	if i < 0 {
		t.Fatal("no replica is ready")
	}
	pod := list.Items[i]
	_, container, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
	shared.OnNode(t, pod.Spec.NodeName, "ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", container)
}
