//go:build e2e

package clustertest

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/e2e/cluster"
)

func TestRetiringTheWebhooksOnlyNodeFailsNoRequest(t *testing.T) {
	release := shared.Release(t)
	old, others := shared.Nodes[0], shared.Nodes[1:]
	selector := "--selector=" + corev1.LabelHostname + "=" + old
	shared.Kubectl(t, append([]string{"cordon"}, others...)...)
	apps := startServedApps(t)
	release.Upgrade(t, withWebhook("replicas: 1"))
	shared.Kubectl(t, append([]string{"uncordon"}, others...)...)
	webhookNodes := func() string {
		return shared.Kubectl(t, "get", "pods", "-n", cluster.ReleaseNamespace, "-l", webhookPods, "-o", "jsonpath={.items[*].spec.nodeName}")
	}
	if nodes := webhookNodes(); nodes != old {
		t.Fatalf("the webhook runs on %q, not on %s alone", nodes, old)
	}

	apps.expectNoLoss(t, func(t *testing.T) {
		t.Log(shared.Noderota(t, "drain", selector, "--timeout", cluster.Patience.String()))
	})

	if nodes := webhookNodes(); nodes == old || nodes == "" {
		t.Errorf("the webhook runs on %q", nodes)
	}
	for _, pod := range apps.pods(t, "") {
		if pod.Spec.NodeName == old {
			t.Errorf("pod %s is still on %s", pod.Name, old)
		}
	}
	shared.Noderota(t, "drain", selector, "--cancel")
	if marks := cluster.Marks(shared.Node(t, old)); len(marks) > 0 {
		t.Errorf("--cancel left %v", marks)
	}
}
