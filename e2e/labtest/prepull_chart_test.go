package labtest

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/lab"
)

const (
	hookJobPods    = "app.kubernetes.io/component=prepuller-job"
	hookPuller     = "app.kubernetes.io/component=prepuller-hook"
	continuousPods = "app.kubernetes.io/component=prepuller"
)

// pullerRelease drives the chart with the real Helm, in a namespace that refuses all but restricted pods.
// The agents' pods are refused there, and play no part.
type pullerRelease struct {
	*testLab
	program string
	// log is what the hook's pods have printed.
	log *syncBuffer
}

func newPullerRelease(l *testLab) *pullerRelease {
	l.addRestrictedNamespace("ops")
	return &pullerRelease{testLab: l, program: "helm", log: l.runHookPods("ops", "prepuller-job")}
}

func (r *pullerRelease) helm(verb string, options ...string) *exec.Cmd {
	return r.testLab.helm(r.program, verb, append(options, "--namespace=ops")...)
}

func (r *pullerRelease) upgrade(image string, options ...string) *exec.Cmd {
	return r.helm("upgrade", append([]string{
		"--install", "--disable-openapi-validation",
		"--set=admissionPolicy.enabled=false,prepuller.enabled=true,prepuller.hook.enabled=true,prepuller.images={" + image + "}",
	}, options...)...)
}

// expectOnlyContinuous waits until the continuous puller is all that is left, with that image.
func (r *pullerRelease) expectOnlyContinuous(image string) {
	r.t.Helper()
	r.eventuallyOK(func() error {
		if left := r.pullLeftovers(); !slices.Equal(left, []string{"daemonset/noderota-prepuller"}) {
			return fmt.Errorf("left: %v", left)
		}
		return nil
	})
	if got := r.pullers()[0].Spec.Template.Spec.Containers[0].Image; got != image {
		r.t.Fatalf("the continuous puller has %s, want %s", got, image)
	}
}

// cutOff sends Helm a signal while its hook waits for an image.
func (r *pullerRelease) cutOff(image string, signal os.Signal) {
	r.t.Helper()
	r.SteerImage(image, lab.Behaviour{Fault: lab.NeverStarts})
	command := r.upgrade(image)
	r.must(command.Start())
	r.eventually("the hook pulls "+image, func() bool {
		return slices.ContainsFunc(r.pods(hookPuller), func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image == image })
	})
	r.must(command.Process.Signal(signal))
	if command.Wait() == nil {
		r.t.Fatal("Helm did not wait for the hook")
	}
}

func TestInterruptedUpgradesLeaveOnlyTheContinuousPuller(t *testing.T) {
	t.Parallel()
	r := newPullerRelease(newLab(t, "a", "b"))
	changes, err := r.Client.AppsV1().DaemonSets("").Watch(r.ctx, metav1.ListOptions{LabelSelector: hookPuller, ResourceVersion: "0"})
	r.must(err)
	most := make(chan int, 1)
	go func() {
		present, highest := 0, 0
		for change := range changes.ResultChan() {
			present += map[string]int{"ADDED": 1, "DELETED": -1}[string(change.Type)]
			highest = max(highest, present)
		}
		most <- highest
	}()

	r.succeeds(r.upgrade("app:1"))
	r.expectOnlyContinuous("app:1")
	uid := r.pullers()[0].UID
	r.cutOff("app:2", os.Interrupt)
	r.succeeds(r.upgrade("app:3"))
	r.expectOnlyContinuous("app:3")

	r.cutOff("app:4", os.Kill)
	// Helm itself refuses an upgrade while a killed one is on record. The killed one's hook still runs.
	r.succeeds(r.helm("rollback"))
	r.succeeds(r.upgrade("app:5"))
	r.expectOnlyContinuous("app:5")

	changes.Stop()
	if highest := <-most; highest != 1 || r.pullers()[0].UID != uid {
		t.Errorf("%d hook pullers at one time; the continuous one was %s and is %s", highest, uid, r.pullers()[0].UID)
	}
	r.succeeds(r.helm("uninstall", "--no-hooks"))
	r.expectNoPullLeftovers()
	r.expectNoHookRights(hookJobPods)
}

func TestFailedHookLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	forEachHelm(t, func(t *testing.T, helm string) {
		r := newPullerRelease(newLab(t, "a"))
		r.program = helm
		r.SteerImage("typo:1", lab.Behaviour{Fault: lab.PullFails, Message: "typo:1: not found"})
		if output, err := r.upgrade("typo:1").CombinedOutput(); err == nil || !strings.Contains(r.log.String(), "cannot pull typo:1") {
			t.Fatalf("the install ended with %v:\n%s", err, output)
		}
		r.expectNoHookRights(hookJobPods)

		r.succeeds(r.upgrade("app:1", "--disable-openapi-validation=false"))
		r.expectOnlyContinuous("app:1")
		r.expectNoHookRights(hookJobPods)
	})
}

func TestPullerSkipsATaintedNodeAndCoversANewOne(t *testing.T) {
	t.Parallel()
	r := newPullerRelease(newLab(t, "a", "b", "c"))
	r.patchNode("c", `{"spec":{"taints":[{"key":"gpu","effect":"NoSchedule"}]}}`)
	r.succeeds(r.upgrade("app:1"))
	for _, want := range []string{"2 of 2 nodes have app:1", "not waiting for c: taint gpu:NoSchedule is not tolerated"} {
		if !strings.Contains(r.log.String(), want) {
			t.Errorf("the hook did not say %q", want)
		}
	}
	r.addNode("d")
	r.eventually("a, b and d run the image", func() bool {
		var nodes []string
		for _, pod := range r.pods(continuousPods) {
			if lab.IsReady(&pod) && pod.Spec.Containers[0].Image == "app:1" && *pod.Spec.Priority < 0 {
				nodes = append(nodes, pod.Spec.NodeName)
			}
		}
		slices.Sort(nodes)
		return slices.Equal(nodes, []string{"a", "b", "d"})
	})
}

func TestUpgradeFailsByNameWhereTheHookCannotFinish(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ capacity, want string }{
		"no capacity": {"0", "b: unschedulable: 0/2 nodes are available: 1 Too many pods"},
		"denied":      {"110", "b: cannot pull app:2: 403 Forbidden"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newPullerRelease(newLab(t, "a"))
			r.succeeds(r.upgrade("app:1", "--no-hooks"))
			b := lab.NodeObject("b")
			b.Status.Allocatable[corev1.ResourcePods] = resource.MustParse(c.capacity)
			_, err := r.AddNode(r.ctx, b)
			r.must(err)
			r.SteerImage("app:2", lab.Behaviour{Fault: lab.PullFails, Message: "403 Forbidden"}, "b")

			// A loaded machine may need more than the first timeout to get as far as the fault.
			seconds := 1
			r.eventuallyOK(func() error {
				seconds *= 2
				output, err := r.upgrade("app:2", fmt.Sprintf("--set=prepuller.hook.timeout=%ds", seconds)).CombinedOutput()
				if err == nil || !strings.Contains(string(output), "pre-upgrade hooks failed") {
					t.Fatalf("the upgrade ended with %v:\n%s", err, output)
				}
				r.expectOnlyContinuous("app:1")
				if events := strings.Join(r.events("noderota-prepuller-hook"), "\n"); !strings.Contains(events, "PrepullFailed: prepull timed out\n  "+c.want) {
					return fmt.Errorf("the Events are:\n%s", events)
				}
				return nil
			})
		})
	}
}
