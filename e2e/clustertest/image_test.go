//go:build e2e

package clustertest

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/cluster"
)

func TestImageRunsAsAnyUserAndKnowsItsVersion(t *testing.T) {
	namespace := shared.Namespace(t)
	shared.Apply(t, namespace, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: version}
spec:
  restartPolicy: Never
  securityContext: {runAsUser: 12345}
  containers: [{name: version, image: "%s:%s", args: [version]}]
`, cluster.Repository, cluster.Tag))
	cluster.Eventually(t, "the pod's end", func() error {
		pod, err := shared.Client.CoreV1().Pods(namespace).Get(t.Context(), "version", metav1.GetOptions{})
		if err == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			return fmt.Errorf("it is %s", pod.Status.Phase)
		}
		return err
	})
	if got := shared.Kubectl(t, "logs", "-n", namespace, "version"); !strings.HasPrefix(got, "noderota e2e ") {
		t.Errorf("the image says %q", got)
	}
}
