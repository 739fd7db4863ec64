package charts

import (
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func renderFile(t *testing.T, path string) manifests {
	t.Helper()
	values, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return render(t, string(values))
}

func TestValuesForKuredKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	objects := renderFile(t, "testdata/for-kured.yaml")
	pod := agentPod(t, objects)
	container := pod.Spec.Containers[0]

	settings := parseAgent(t, objects)
	if settings.LockTTL != 0 || settings.Period != 10*time.Minute || settings.Concurrency != 2 || !settings.ForceReboot ||
		settings.Drain.GracePeriod != -1 || settings.Drain.Timeout != 20*time.Minute || len(settings.Gates.BlockingPods) != 2 {
		t.Errorf("got %+v", settings)
	}
	for _, flag := range []string{"--reboot-sentinel=/sentinel/reboot-needed", "--message-template-drain=Leert: \"%s\" # jetzt", "--slack-username=noderota-bot"} {
		if !slices.Contains(container.Args, flag) {
			t.Errorf("%s is not in %q", flag, container.Args)
		}
	}
	if folder := pod.Spec.Volumes[0].HostPath.Path; folder != "/run" || len(pod.Spec.Volumes) != 2 || len(container.VolumeMounts) != 2 {
		t.Errorf("got %v", pod.Spec.Volumes)
	}
	if got := pod.Annotations["container.apparmor.security.beta.kubernetes.io/"+container.Name]; got != "unconfined" {
		t.Errorf("the AppArmor profile does not name our container: %v", pod.Annotations)
	}
	if got := container.SecurityContext.Capabilities; got.Add[0] != "KILL" || got.Drop[0] != "ALL" {
		t.Errorf("got %v", got)
	}
	if len(pod.Spec.Tolerations) != 1 || pod.Labels["tier"] != "1" || container.ReadinessProbe.HTTPGet.Path != "/metrics" {
		t.Errorf("got %v", pod)
	}
	if port := decode[corev1.Service](t, objects, "Service/reboot-metrics").Spec.Ports[0]; port.NodePort != 30080 || container.Ports[0].ContainerPort != 9180 {
		t.Errorf("got %v and %v", port, container.Ports)
	}
	if _, found := objects["ServiceMonitor/noderota"]; !found {
		t.Error("there is no ServiceMonitor")
	}
}
