package labtest

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/internal/cli"
	"github.com/noderota/noderota/internal/cluster/kube"
)

const componentLabel = "app.kubernetes.io/component"

// forEachHelm runs a test with Helm 4, and with a Helm 3 from before 3.19.
func forEachHelm(t *testing.T, test func(t *testing.T, helm string)) {
	for _, helm := range []string{"helm", "helm3"} {
		t.Run(helm, func(t *testing.T) {
			t.Parallel()
			test(t, helm)
		})
	}
}

// helm works on the release "noderota", in kube-system unless the options name another namespace.
func (l *testLab) helm(program, verb string, options ...string) *exec.Cmd {
	args := []string{verb, "noderota"}
	if verb == "install" || verb == "upgrade" {
		args = append(args, "../../charts/noderota")
	}
	args = append(args, "--namespace=kube-system", "--timeout="+labPatience.String(), "--kubeconfig="+l.Kubeconfig)
	return exec.CommandContext(l.ctx, program, append(args, options...)...)
}

func (l *testLab) succeeds(command *exec.Cmd) string {
	l.t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		l.t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func (l *testLab) expectNoHookRights(selector string) {
	l.t.Helper()
	kinds := []schema.GroupVersionResource{corev1.SchemeGroupVersion.WithResource("serviceaccounts")}
	for _, resource := range []string{"roles", "rolebindings", "clusterroles", "clusterrolebindings"} {
		kinds = append(kinds, rbacv1.SchemeGroupVersion.WithResource(resource))
	}
	for _, kind := range kinds {
		list, err := metadata.NewForConfigOrDie(l.Config).Resource(kind).List(l.ctx, metav1.ListOptions{LabelSelector: selector})
		l.must(err)
		for _, object := range list.Items {
			l.t.Errorf("%s/%s outlived its hook", kind.Resource, object.Name)
		}
	}
}

// hookPods runs each pod of a hook's Job as a kubelet would, with its own account, and stops it when it is deleted.
type hookPods struct {
	*testLab
	folder  string
	log     syncBuffer
	running sync.WaitGroup
}

// runHookPods returns what the pods of that component print.
func (l *testLab) runHookPods(namespace, component string) *syncBuffer {
	h := &hookPods{testLab: l, folder: l.t.TempDir()}
	l.Steer(func(pod *corev1.Pod) bool { return pod.Labels[componentLabel] == component }, lab.Behaviour{Fault: lab.Manual})
	l.t.Cleanup(func() {
		h.running.Wait()
		if l.t.Failed() {
			l.t.Logf("the hook's pods printed:\n%s", h.log.String())
		}
	})
	h.running.Go(func() { h.follow(namespace, component) })
	return &h.log
}

func (h *hookPods) follow(namespace, component string) {
	changed := kube.NewSignal()
	mirror := kube.Watch(h.ctx, h.Client.CoreV1().Pods(namespace), kube.Filter{Labels: componentLabel + "=" + component}, kube.Whole[*corev1.Pod], changed.Raise)
	stops := map[types.UID]context.CancelFunc{}
	for {
		select {
		case <-h.ctx.Done():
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
				ctx, stops[pod.UID] = context.WithCancel(h.ctx)
				h.running.Go(func() {
					if err := h.run(ctx, pod); err != nil {
						_, _ = fmt.Fprintln(&h.log, err)
					}
				})
			}
		}
	}
}

func (h *hookPods) run(ctx context.Context, pod *corev1.Pod) error {
	token, err := h.Client.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	config := rest.CopyConfig(h.Config)
	config.BearerToken = token.Status.Token
	link, err := lab.NewLink(config)
	if err != nil {
		return err
	}
	defer link.Close()
	kubeconfig := filepath.Join(h.folder, pod.Name)
	if err := link.WriteKubeconfig(kubeconfig); err != nil {
		return err
	}
	phase, container := corev1.PodSucceeded, pod.Spec.Containers[0]
	code := cli.Run(ctx, cli.Process{Args: slices.Concat(container.Command, container.Args), Env: []string{"KUBECONFIG=" + kubeconfig}, Stdout: &h.log, Stderr: &h.log})
	if code != 0 {
		phase = corev1.PodFailed
	}
	status := fmt.Appendf(nil, `{"status":{"phase":%q,"containerStatuses":[{"name":%q,"state":{"terminated":{"exitCode":%d}}}]}}`, phase, container.Name, code)
	_, err = h.Client.CoreV1().Pods(pod.Namespace).Patch(h.ctx, pod.Name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	return err
}
