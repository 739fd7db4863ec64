//go:build e2e

package clustertest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/noderota/noderota/e2e/cluster"
)

// agentClient acts with a token of the agents' account. Options bind it to a pod, as the kubelet does.
func agentClient(t *testing.T, options ...string) kubernetes.Interface {
	t.Helper()
	config := rest.AnonymousClientConfig(shared.Config)
	config.BearerToken = shared.Kubectl(t, append([]string{"create", "token", "noderota", "-n", cluster.ReleaseNamespace}, options...)...)
	return kubernetes.NewForConfigOrDie(config)
}

func TestAgentsTokenReachesOnlyItsOwnNode(t *testing.T) {
	shared.Install(t, "")
	a, b := shared.Nodes[0], shared.Nodes[1]
	agents := podsOf(t, cluster.ReleaseNamespace, cluster.AgentSelector)
	podOn := func(node string) string {
		return agents[slices.IndexFunc(agents, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node })].Name
	}
	client := agentClient(t, "--bound-object-kind=Pod", "--bound-object-name="+podOn(a))
	ctx, pods := t.Context(), client.CoreV1().Pods(cluster.ReleaseNamespace)

	// Admission judges a dry run like any request.
	dry := []string{metav1.DryRunAll}
	patchNode := func(client kubernetes.Interface, name, patch string) error {
		_, err := client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dry})
		return err
	}
	patchPod := func(node, patch string) error {
		_, err := pods.Patch(ctx, podOn(node), types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dry})
		return err
	}
	const cordon, relabel = `{"spec":{"unschedulable":true}}`, `{"metadata":{"labels":{"x":"y"},"annotations":{"x":"y"},"ownerReferences":null}}`
	cluster.Eventually(t, "the policy to take effect", func() error {
		if err := patchNode(client, b, cordon); !apierrors.IsForbidden(err) {
			return fmt.Errorf("the cordon of %s by %s's token got: %v", b, a, err) //nolint:errorlint // err may be nil
		}
		return nil
	})
	_, createErr := client.CoordinationV1().Leases(cluster.ReleaseNamespace).Create(ctx,
		&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "other"}}, metav1.CreateOptions{DryRun: dry})
	_, secretsErr := client.CoreV1().Secrets(cluster.ReleaseNamespace).List(ctx, metav1.ListOptions{})

	for action, c := range map[string]struct {
		err     error
		refusal string
	}{
		"cordon its Node":           {patchNode(client, a, cordon), ""},
		"relabel its pod":           {patchPod(a, relabel), ""},
		"delete its pod":            {pods.Delete(ctx, podOn(a), metav1.DeleteOptions{DryRun: dry}), ""},
		"cordon another Node":       {patchNode(client, b, cordon), "only its own Node"},
		"cordon with no pod":        {patchNode(agentClient(t), a, cordon), "needs the token of a pod"},
		"give its Node a finalizer": {patchNode(client, a, `{"metadata":{"finalizers":["example.com/x"]}}`), "owners or finalizers"},
		"relabel another's pod":     {patchPod(b, relabel), "only the pods of its own node"},
		"delete another's pod":      {pods.Delete(ctx, podOn(b), metav1.DeleteOptions{DryRun: dry}), "only the pods of its own node"},
		"change its pod's image":    {patchPod(a, `{"spec":{"containers":[{"name":"agent","image":"other"}]}}`), "only the labels, annotations and owners"},
		"create another Lease":      {createErr, "no Lease but its lock"},
		"read Secrets":              {secretsErr, "cannot list"},
	} {
		asWanted := c.err == nil
		if c.refusal != "" {
			asWanted = apierrors.IsForbidden(c.err) && strings.Contains(c.err.Error(), c.refusal)
		}
		if !asWanted {
			t.Errorf("%s: got %v, want %q", action, c.err, c.refusal)
		}
	}
}
