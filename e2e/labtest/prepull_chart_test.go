package labtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/internal/cli"
	"github.com/noderota/noderota/internal/cluster/kube"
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
	// log is what the hook's pods have printed.
	log syncBuffer
}

func newPullerRelease(l *testLab) *pullerRelease {
	r := &pullerRelease{testLab: l}
	l.addRestrictedNamespace("ops")
	l.Steer(func(pod *corev1.Pod) bool { return pod.Labels["app.kubernetes.io/component"] == "prepuller-job" }, lab.Behaviour{Fault: lab.Manual})
	var running sync.WaitGroup
	l.t.Cleanup(func() {
		running.Wait()
		if l.t.Failed() {
			l.t.Logf("the hook's pods printed:\n%s", r.log.String())
		}
	})
	running.Go(func() { r.playHookPods(&running, l.t.TempDir()) })
	return r
}

// playHookPods runs each pod of the hook's Job as a kubelet would, and stops it when it is deleted.
func (r *pullerRelease) playHookPods(running *sync.WaitGroup, folder string) {
	changed := kube.NewSignal()
	mirror := kube.Watch(r.ctx, r.Client.CoreV1().Pods("ops"), kube.Filter{Labels: hookJobPods}, kube.Whole[*corev1.Pod], changed.Raise)
	stops := map[types.UID]context.CancelFunc{}
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-changed:
		}
		pods, _ := mirror.Items()
		for uid, stop := range stops {
			if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID == uid && pod.DeletionTimestamp == nil }) {
				stop()
			}
		}
		for _, pod := range pods {
			if stops[pod.UID] == nil && pod.Spec.NodeName != "" {
				var ctx context.Context
				ctx, stops[pod.UID] = context.WithCancel(r.ctx)
				running.Go(func() {
					if err := r.runHookPod(ctx, pod, filepath.Join(folder, pod.Name)); err != nil {
						_, _ = fmt.Fprintln(&r.log, err)
					}
				})
			}
		}
	}
}

func (r *pullerRelease) runHookPod(ctx context.Context, pod *corev1.Pod, kubeconfig string) error {
	token, err := r.Client.CoreV1().ServiceAccounts("ops").CreateToken(ctx, pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	config := rest.CopyConfig(r.Config)
	config.BearerToken = token.Status.Token
	link, err := lab.NewLink(config)
	if err != nil {
		return err
	}
	defer link.Close()
	if err := link.WriteKubeconfig(kubeconfig); err != nil {
		return err
	}
	phase, container := corev1.PodSucceeded, pod.Spec.Containers[0]
	if cli.Run(ctx, cli.Process{Args: slices.Concat(container.Command, container.Args), Env: []string{"KUBECONFIG=" + kubeconfig}, Stdout: &r.log, Stderr: &r.log}) != 0 {
		phase = corev1.PodFailed
	}
	_, err = r.Client.CoreV1().Pods("ops").Patch(r.ctx, pod.Name, types.MergePatchType, fmt.Appendf(nil, `{"status":{"phase":%q}}`, phase), metav1.PatchOptions{}, "status")
	return err
}

func (r *pullerRelease) helm(args ...string) *exec.Cmd {
	return exec.CommandContext(r.ctx, "helm", append(args, "--namespace=ops", "--timeout="+labPatience.String(), "--kubeconfig="+r.Kubeconfig)...)
}

func (r *pullerRelease) upgrade(image string, options ...string) *exec.Cmd {
	return r.helm(append([]string{
		"upgrade", "--install", "noderota", "../../charts/noderota", "--disable-openapi-validation",
		"--set=admissionPolicy.enabled=false,prepuller.enabled=true,prepuller.hook.enabled=true,prepuller.images={" + image + "}",
	}, options...)...)
}

func (r *pullerRelease) succeeds(command *exec.Cmd) {
	r.t.Helper()
	if output, err := command.CombinedOutput(); err != nil {
		r.t.Fatalf("%s: %v\n%s", command, err, output)
	}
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
	r.succeeds(r.helm("rollback", "noderota"))
	r.succeeds(r.upgrade("app:5"))
	r.expectOnlyContinuous("app:5")

	changes.Stop()
	if highest := <-most; highest != 1 || r.pullers()[0].UID != uid {
		t.Errorf("%d hook pullers at one time; the continuous one was %s and is %s", highest, uid, r.pullers()[0].UID)
	}
	r.succeeds(r.helm("uninstall", "noderota", "--no-hooks"))
	r.expectNoPullLeftovers()
	roles, err := r.Client.RbacV1().ClusterRoles().List(r.ctx, metav1.ListOptions{LabelSelector: hookJobPods})
	if err != nil || len(roles.Items) > 0 {
		t.Errorf("the hook's rights outlived it: %v, %v", roles.Items, err)
	}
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
