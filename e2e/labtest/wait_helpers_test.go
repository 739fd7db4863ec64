package labtest

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// patchApp applies a strategic merge patch to a workload in the default namespace.
func (l *testLab) patchApp(resource, name, patch string) {
	l.t.Helper()
	l.must(l.Client.AppsV1().RESTClient().Patch(types.StrategicMergePatchType).Namespace("default").Resource(resource).Name(name).Body([]byte(patch)).Do(l.ctx).Error())
}

func (l *testLab) setAppImage(resource, name, image string) {
	l.t.Helper()
	l.patchApp(resource, name, fmt.Sprintf(`{"spec":{"template":{"spec":{"containers":[{"name":"main","image":%q}]}}}}`, image))
}

// appImages lists the image of each pod of app, in the order of their names.
func (l *testLab) appImages(app string) string {
	var images []string
	for _, pod := range l.pods("app=" + app) {
		images = append(images, pod.Spec.Containers[0].Image)
	}
	return strings.Join(images, " ")
}

func (l *testLab) awaitPodWithImage(app, image string) (found corev1.Pod) {
	l.t.Helper()
	l.eventually("a pod with "+image+" has started", func() bool {
		for _, found = range l.pods("app=" + app) {
			if found.Spec.Containers[0].Image == image && len(found.Status.ContainerStatuses) > 0 {
				return true
			}
		}
		return false
	})
	return found
}

// endsWith checks the exit code, and that standard error has each text.
func (r *cliRun) endsWith(code int, texts ...string) {
	r.l.t.Helper()
	if got := r.wait(); got != code {
		r.l.t.Fatalf("exit code %d, want %d", got, code)
	}
	for _, text := range texts {
		if !strings.Contains(r.stderr.String(), text) {
			r.l.t.Fatalf("standard error lacks %q", text)
		}
	}
}

func (r *cliRun) keepsRunning() {
	r.l.t.Helper()
	r.l.never("the command ends", 300*time.Millisecond, r.hasEnded)
}

// timesOut runs a command with ever longer timeouts until its error has the texts, for a loaded machine may need longer to show them.
func (l *testLab) timesOut(args []string, texts ...string) (run *cliRun) {
	l.t.Helper()
	timeout := time.Second
	l.eventuallyOK(func() error {
		run = l.runCLI(append(args, "--timeout="+timeout.String())...)
		run.endsWith(3)
		timeout *= 2
		for _, text := range texts {
			if !strings.Contains(run.stderr.String(), text) {
				return fmt.Errorf("standard error lacks %q", text)
			}
		}
		return nil
	})
	return run
}
