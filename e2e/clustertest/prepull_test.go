//go:build e2e

package clustertest

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/cluster"
)

const (
	continuousPuller = "daemonset/noderota-prepuller"
	allPullers       = "app.kubernetes.io/component in (prepull, prepuller, prepuller-hook, prepuller-job)"
)

// pushBareImage pushes an image that no node has. It has no shell and no sleep, runs as root, and its entrypoint fails.
func pushBareImage(t *testing.T, name, moreLines string) string {
	t.Helper()
	return shared.PushImage(t, name, map[string]string{"name": name, "Dockerfile": `FROM scratch
COPY --from=localhost/busybox:1 /bin/busybox /httpd
COPY name /private/name
ENTRYPOINT ["/httpd", "--no-such-flag"]
` + moreLines})
}

func pullerValues(hook bool, images ...string) string {
	return fmt.Sprintf("prepuller: {enabled: true, hook: {enabled: %t}, images: [%s]}", hook, strings.Join(images, ", "))
}

func awaitPullers(t *testing.T, namespace string, want ...string) {
	t.Helper()
	cluster.Eventually(t, fmt.Sprintf("only the pullers %v", want), func() error {
		left := shared.Kubectl(t, "get", "daemonsets,jobs", "-n", namespace, "-l", allPullers, "-o", "jsonpath={.items[*].metadata.name}")
		if !slices.Equal(strings.Fields(left), want) {
			return fmt.Errorf("there are %q", left)
		}
		return nil
	})
}

func pullerPods(t *testing.T, namespace, component string) []corev1.Pod {
	t.Helper()
	pods, err := shared.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=" + component})
	if err != nil {
		t.Fatal(err)
	}
	return pods.Items
}

func expectPullFailure(t *testing.T, result cluster.Result, texts ...string) {
	t.Helper()
	output := result.Stdout + result.Stderr
	for _, text := range texts {
		if result.Code == 0 || !strings.Contains(output, text) {
			t.Fatalf("want a failure with %q, got exit code %d and\n%s", text, result.Code, output)
		}
	}
}

func TestPullerRunsImagesWithNoShellAndAnyUser(t *testing.T) {
	images := []string{
		pushBareImage(t, "bare:root", ""),
		pushBareImage(t, "bare:named", "USER nobody-known\nSTOPSIGNAL SIGWINCH\n"),
		shared.PushImage(t, "bare:closed", map[string]string{"Dockerfile": "FROM localhost/busybox:1\nRUN mkdir -m 700 /closed\nWORKDIR /closed\nUSER 1234\n"}),
	}
	namespace := shared.Namespace(t)
	shared.Kubectl(t, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	shared.Apply(t, namespace, shared.Helm(t, "template", "noderota", "charts/noderota", "-n", namespace, "--show-only=templates/prepuller-daemonset.yaml",
		"--set=image.repository="+cluster.Repository+",image.tag="+cluster.Tag+",prepuller.enabled=true,prepuller.images={"+strings.Join(images, ",")+"}"))
	t.Cleanup(func() { shared.Kubectl(t, "delete", "priorityclass", "noderota-prepuller."+namespace) })
	shared.Noderota(t, "wait", continuousPuller, "-n", namespace, "--timeout", cluster.Patience.String())

	shared.StopRegistry(t)
	shared.Apply(t, namespace, fmt.Sprintf(`
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
        - name: app
          image: %s
          command: [/httpd, -f, -p, "8080"]
          securityContext:
            {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
`, images[0]))
	output := shared.Noderota(t, "wait", "daemonset/app", "-n", namespace, "--timeout", cluster.Patience.String())
	if want := fmt.Sprintf("%d of %[1]d ready", len(shared.Nodes)); !strings.Contains(output, want) {
		t.Errorf("with the registry stopped, want %s, got\n%s", want, output)
	}

	pods := pullerPods(t, namespace, "prepuller")
	if len(pods) != len(shared.Nodes) {
		t.Errorf("%d puller pods on %d nodes", len(pods), len(shared.Nodes))
	}
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			if !container.Ready || container.RestartCount > 0 {
				t.Errorf("%s on %s: ready %t after %d restarts", container.Image, pod.Spec.NodeName, container.Ready, container.RestartCount)
			}
		}
	}
}

func TestFiveUpgradesLeaveOnePuller(t *testing.T) {
	first, second := pushBareImage(t, "release:1", ""), pushBareImage(t, "release:2", "")
	third, absent := pushBareImage(t, "release:3", ""), cluster.Registry+"/release:absent"
	release := shared.Release(t)
	upgrade := func(image string, options ...string) cluster.Result {
		return shared.Try(t, "helm", release.UpgradeArgs(t, pullerValues(true, image), append([]string{"--wait=hookOnly"}, options...)...)...)
	}
	expectOnlyContinuous := func(image string) {
		t.Helper()
		awaitPullers(t, cluster.ReleaseNamespace, "noderota-prepuller")
		if got := shared.Kubectl(t, "get", continuousPuller, "-n", cluster.ReleaseNamespace, "-o", "jsonpath={.spec.template.spec.containers[*].image}"); got != image {
			t.Fatalf("the continuous puller has %s, want %s", got, image)
		}
	}
	succeeds := func(image string) {
		t.Helper()
		if result := upgrade(image); result.Code != 0 {
			t.Fatalf("upgrading to %s: %s", image, result.Stderr)
		}
		expectOnlyContinuous(image)
	}

	release.Upgrade(t, pullerValues(true, cluster.Busybox), "--wait=hookOnly")
	succeeds(first)
	expectPullFailure(t, upgrade(absent), "prepull failed", strings.Join(shared.Nodes, ", ")+": cannot pull "+absent, "not found")
	expectOnlyContinuous(first)
	succeeds(second)

	start := shared.StopRegistry(t)
	expectPullFailure(t, upgrade(third, "--timeout=10s"), "pre-upgrade hooks failed")
	expectOnlyContinuous(second)
	start()

	succeeds(third)
	// The hook has just held Helm until every node had the image, so the continuous puller needs no registry.
	shared.StopRegistry(t)
	shared.Noderota(t, "wait", continuousPuller, "-n", cluster.ReleaseNamespace, "--timeout", cluster.Patience.String())
}

func TestPrepullCommandOnRealKubelets(t *testing.T) {
	namespace := shared.Namespace(t)
	shared.Kubectl(t, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	common := []string{"prepull", "-n", namespace, "--idle-image", cluster.Repository + ":" + cluster.Tag, "-l", "kubernetes.io/hostname=" + shared.Nodes[0]}
	image := pushBareImage(t, "command:1", "")

	start := shared.StopRegistry(t)
	command := shared.Command(t.Context(), "noderota", append(common, image)...)
	var output strings.Builder
	command.Stdout, command.Stderr = &output, &output
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	cluster.Eventually(t, "a failed pull", func() error {
		if pods := shared.Kubectl(t, "get", "pods", "-n", namespace); !strings.Contains(pods, "ImagePull") {
			return fmt.Errorf("the pods are\n%s", pods)
		}
		return nil
	})
	if err := command.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	_ = command.Wait()
	if code := command.ProcessState.ExitCode(); code != 130 {
		t.Errorf("exit code %d after Ctrl-C:\n%s", code, &output)
	}
	if left := shared.Kubectl(t, "get", "daemonsets,jobs", "-n", namespace, "-o", "name"); left != "" {
		t.Errorf("Ctrl-C left %s", left)
	}
	start()

	if got := shared.Noderota(t, append(common, image)...); !strings.Contains(got, "1 of 1 nodes have "+image) {
		t.Errorf("prepull printed\n%s", got)
	}
	awaitPullers(t, namespace)
}

func TestRollWaitsForThePullersQuorum(t *testing.T) {
	image, node := pushBareImage(t, "guarded:1", ""), shared.Nodes[0]
	release := shared.Install(t, "")
	start := shared.StopRegistry(t)
	release.Upgrade(t, pullerValues(false, image)+"\nmaxUnavailable: 100%", "--wait=hookOnly")
	shared.Noderota(t, "wait", "daemonset/noderota", "-n", cluster.ReleaseNamespace, "--timeout", cluster.Patience.String())

	roll := shared.StartRoll(t, node)
	cluster.Eventually(t, node+" to name the puller", func() error {
		if turn := shared.Node(t, node).Annotations["noderota.io/turn"]; !strings.Contains(turn, "quorum") || !strings.Contains(turn, "noderota-prepuller") {
			return fmt.Errorf("its turn is %s", turn)
		}
		return nil
	})
	time.Sleep(2 * time.Second)
	if shared.Node(t, node).Spec.Unschedulable || roll.Reboots(t, node) > 0 {
		t.Fatal("the node went while the others lacked the image")
	}

	start()
	// New pods pull at once, where the old ones would sit out their back-off.
	shared.Kubectl(t, "delete", "pods", "-n", cluster.ReleaseNamespace, "-l", "app.kubernetes.io/component=prepuller", "--wait=false")
	roll.Wait(t)
}
