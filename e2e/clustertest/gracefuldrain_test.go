//go:build e2e

package clustertest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/cluster"
	"github.com/noderota/noderota/internal/state/isolation"
	"github.com/noderota/noderota/internal/state/workload"
)

const (
	// The delays leave a busy machine a few seconds more than the balancers need.
	balancedValues = "{configuration: {loadBalancerDelay: 6s, loadBalancerReturn: %s}, gracefulDrain: {delay: 7s, %s}}"
	webhookPods    = isolation.ComponentLabel + "=" + isolation.WebhookComponent
)

func withWebhook(more string) string {
	return fmt.Sprintf(balancedValues, "9s", "enabled: true, "+more)
}

// TestGracefulDrainFailsNoRequest runs its scenarios in order, on two nodes and one release.
// With two nodes, each turn ends while the balancer has only the other node.
func TestGracefulDrainFailsNoRequest(t *testing.T) {
	shared.OnlyNodes(t, 2)
	release := shared.Install(t, fmt.Sprintf(balancedValues, "9s", "enabled: false"))
	apps := startServedApps(t)
	roll := func(t *testing.T) { shared.StartRoll(t).Wait(t) }
	apps.control(t, "without the webhook, rolling update of the apps", apps.restart, "web: pods")
	apps.control(t, "without the webhook, kubectl drain", drainEachNode, "web: pods", "web: nodes, Local")
	apps.control(t, "without the webhook, roll", roll, "web: pods")
	t.Run("without the webhook, a Local pod serves until the balancer has let its node go", apps.checkLeaveBeforeDrain)

	lone := apps.pods(t, "app=lone")[0]
	release.Upgrade(t, withWebhook(""))
	// No pause before this one: it also shows that the webhook answers as soon as Helm returns.
	t.Run("kube-proxy falls back to a held last replica", apps.checkFallback)
	apps.scenario(t, "surge of a lone replica", func(t *testing.T) {
		if err := apps.evict(t, lone.Name); !apierrors.IsTooManyRequests(err) {
			t.Fatalf("the eviction got %v", err)
		}
		shared.Kubectl(t, "wait", "--for=delete", "pod/"+lone.Name, "-n", apps.namespace, "--timeout", cluster.Patience.String())
	})
	// A rolling update does not wait until the balancer has found the node of a lone replica's successor.
	apps.scenario(t, "rolling update of the apps", apps.restart, "lone: nodes, Local")
	apps.scenario(t, "upgrade of the webhook during a rolling update", func(t *testing.T) {
		shared.Kubectl(t, "rollout", "restart", "deployment/web", "-n", apps.namespace)
		release.Upgrade(t, withWebhook("podLabels: {upgraded: yes}"))
	})
	apps.scenario(t, "roll with a replica killed in mid-drain", func(t *testing.T) {
		roll := shared.StartRoll(t)
		apps.awaitIsolation(t)
		killWebhookReplica(t)
		roll.Wait(t)
	})
	apps.scenario(t, "kubectl drain with two replicas", drainEachNode)
	release.Upgrade(t, withWebhook("podLabels: {upgraded: yes}, replicas: 1"))
	apps.scenario(t, "kubectl drain with one replica", drainEachNode)

	t.Run("uninstall while a pod is held", func(t *testing.T) {
		apps.spread(t)
		shared.Kubectl(t, "annotate", "pods", "-l", "app=web", "-n", apps.namespace, "noderota.io/drain-delay=12s")
		pod := apps.pods(t, "app=web")[0]
		cluster.Eventually(t, "the isolation of "+pod.Name, func() error {
			if err := apps.evict(t, pod.Name); len(apps.pods(t, isolation.Label)) == 0 {
				return fmt.Errorf("its eviction got %w", err)
			}
			return nil
		})
		// A replica that is stopping could still remove the pod.
		shared.Kubectl(t, "delete", "clusterrolebinding", "noderota-graceful-drain")
		release.Uninstall(t, "--no-hooks")
		shared.Kubectl(t, "wait", "--for=jsonpath={.status.reason}=DeadlineExceeded", "pod/"+pod.Name, "-n", apps.namespace, "--timeout", cluster.Patience.String())
		shared.Kubectl(t, "delete", "pod", pod.Name, "-n", apps.namespace)
	})
}

// control shows that these balancers do lose requests where nothing protects them.
func (a servedApps) control(t *testing.T, name string, disrupt func(*testing.T), balancers ...string) {
	t.Run(name, func(t *testing.T) {
		a.spread(t)
		found := a.measure(t, disrupt)
		for _, balancer := range balancers {
			if found[balancer].Failed == 0 {
				t.Errorf("%s: no request failed", balancer)
			}
		}
	})
}

// scenario must lose nothing behind any balancer but those in except.
func (a servedApps) scenario(t *testing.T, name string, disrupt func(*testing.T), except ...string) {
	t.Run(name, func(t *testing.T) {
		a.spread(t)
		a.expectNoLoss(t, disrupt, except...)
	})
}

// checkLeaveBeforeDrain reboots the node that does not have lone, whose only pod would keep it in the balancer.
func (a servedApps) checkLeaveBeforeDrain(t *testing.T) {
	a.spread(t)
	busy := a.pods(t, "app=lone")[0].Spec.NodeName
	node := shared.Nodes[1-slices.Index(shared.Nodes, busy)]
	// A sentinel reboots a node only twice in an hour, and this test needs it three times.
	shared.Kubectl(t, "annotate", "node", node, "noderota.io/notes-")
	if report := a.measure(t, func(t *testing.T) { shared.StartRoll(t, node).Wait(t) })["web: nodes, Local"]; report.Failed > 0 || report.Sent == 0 {
		t.Error(report)
	}
}

// checkFallback evicts a pod whose preStop would keep it answering through kube-proxy without the webhook.
func (a servedApps) checkFallback(t *testing.T) {
	shared.Apply(t, a.namespace, fmt.Sprintf(webServices+`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s}, annotations: {noderota.io/drain-delay: 10m}}
spec: {containers: [{lifecycle: {preStop: {exec: {command: [sleep, "20"]}}}, `+webContainer+`}]}
`, "last"))
	defer shared.Kubectl(t, "delete", "pod/last", "service/last", "service/last-local", "-n", a.namespace, "--force")
	shared.Kubectl(t, "wait", "--for=condition=Ready", "pod/last", "-n", a.namespace, "--timeout", cluster.Patience.String())
	pod := &a.pods(t, "app=last")[0]
	a.awaitHealthCheck(t, pod, true)
	if err := a.evict(t, pod.Name); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("the eviction got %v", err)
	}
	a.awaitHealthCheck(t, pod, false)
	for range 5 {
		for _, service := range []string{"last", "last-local"} {
			if err := shared.SendToNodePort(t, a.namespace, service, pod.Spec.NodeName); err != nil {
				t.Errorf("%s: %v", service, err)
			}
		}
	}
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
