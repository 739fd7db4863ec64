package labtest

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/poll"
	"github.com/noderota/noderota/internal/cli"
)

// labPatience is far more than any step needs on an idle machine.
const labPatience = 90 * time.Second

var labPoller = poll.Poller{Patience: labPatience, LongestPause: 150 * time.Millisecond}

func (l *testLab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

// logState shows what a test that failed has left.
func (l *testLab) logState() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var lines []string
	if pods, err := l.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{Limit: 40}); err == nil {
		for _, pod := range pods.Items {
			lines = append(lines, fmt.Sprintf("pod %s on %q: %s, ready %t, deleted %t", pod.Name, pod.Spec.NodeName, pod.Status.Phase, lab.IsReady(&pod), pod.DeletionTimestamp != nil))
		}
	}
	if pdbs, err := l.Client.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{}); err == nil {
		for _, b := range pdbs.Items {
			lines = append(lines, fmt.Sprintf("PDB %s: %d healthy, %d allowed, disrupted %v", b.Name, b.Status.CurrentHealthy, b.Status.DisruptionsAllowed, b.Status.DisruptedPods))
		}
	}
	l.t.Logf("the lab holds:\n%s", strings.Join(lines, "\n"))
}

// eventually waits until holds is true.
func (l *testLab) eventually(what string, holds func() bool) {
	l.t.Helper()
	l.eventuallyOK(func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("still waiting until %s", what)
	})
}

// eventuallyOK waits until check passes, and else fails with its last error.
func (l *testLab) eventuallyOK(check func() error) {
	l.t.Helper()
	labPoller.Eventually(l.t, "a check to pass", check)
}

// never fails if happens is true at any look within the period.
func (l *testLab) never(what string, period time.Duration, happens func() bool) {
	l.t.Helper()
	poll.Never(l.t, what, period, happens)
}

// addNode takes labels as pairs of key and value. For taints or less capacity, change a lab.NodeObject and call AddNode.
func (l *testLab) addNode(name string, labels ...string) *lab.Node {
	l.t.Helper()
	node, err := l.AddNode(l.ctx, lab.NodeObject(name, labels...))
	l.must(err)
	return node
}

func (l *testLab) create(objects ...runtime.Object) {
	l.t.Helper()
	l.must(l.Create(l.ctx, objects...))
}

func (l *testLab) getNode(name string) *corev1.Node {
	l.t.Helper()
	node, err := l.Client.CoreV1().Nodes().Get(l.ctx, name, metav1.GetOptions{})
	l.must(err)
	return node
}

// patchNode applies a JSON merge patch.
func (l *testLab) patchNode(name, patch string) {
	l.t.Helper()
	_, err := l.Client.CoreV1().Nodes().Patch(l.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	l.must(err)
}

func (l *testLab) setCordon(name string, cordoned bool) {
	l.t.Helper()
	l.must(l.Cordon(l.ctx, name, cordoned))
}

func (l *testLab) isCordoned(name string) bool {
	l.t.Helper()
	return l.getNode(name).Spec.Unschedulable
}

// stopNode cuts a node's power and waits until the cluster knows.
func (l *testLab) stopNode(name string) {
	l.t.Helper()
	l.Node(name).Tune(func(m *lab.Machine) { m.NoticeTime = 0 })
	l.Node(name).Stop()
	l.eventually(name+" is not ready", func() bool { return !lab.IsNodeReady(l.getNode(name)) })
}

// pods lists by label selector, in all namespaces.
func (l *testLab) pods(selector string) []corev1.Pod {
	l.t.Helper()
	list, err := l.Client.CoreV1().Pods("").List(l.ctx, metav1.ListOptions{LabelSelector: selector})
	l.must(err)
	return list.Items
}

// awaitReady waits until app has that many pods, all ready, and returns them.
func (l *testLab) awaitReady(app string, count int) (pods []corev1.Pod) {
	l.t.Helper()
	l.eventually(fmt.Sprintf("%s has %d pods, all ready", app, count), func() bool {
		pods = l.pods("app=" + app)
		return len(pods) == count && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !lab.IsReady(&pod) })
	})
	return pods
}

// events returns "Reason: message" for the Events about the objects of that name.
func (l *testLab) events(name string) (lines []string) {
	l.t.Helper()
	list, err := l.Client.CoreV1().Events("").List(l.ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
	l.must(err)
	for _, event := range list.Items {
		lines = append(lines, event.Reason+": "+event.Message)
	}
	return lines
}

// newLink returns an administrator's link, and a kubeconfig file that leads through it.
func (l *testLab) newLink() (link *lab.Link, kubeconfig string) {
	l.t.Helper()
	link, err := lab.NewLink(l.Config)
	l.must(err)
	l.t.Cleanup(link.Close)
	kubeconfig = filepath.Join(l.t.TempDir(), "kubeconfig")
	l.must(link.WriteKubeconfig(kubeconfig))
	return link, kubeconfig
}

// syncBuffer may be read while it is written.
type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// cliRun is one noderota command, run in this process.
type cliRun struct {
	l              *testLab
	stdout, stderr syncBuffer
	// interrupt is Ctrl-C.
	interrupt func()
	done      chan struct{}
	// code is set once done is closed.
	code int
}

// startCLI runs noderota in the background, as the administrator unless args hold --kubeconfig.
func (l *testLab) startCLI(args ...string) *cliRun { return l.startProgram(cli.Run, args...) }

// program is cli.Run, of the current code or of the release.
type program func(context.Context, cli.Process) int

func (l *testLab) startProgram(noderota program, args ...string) *cliRun {
	ctx, cancel := context.WithCancel(l.ctx)
	run := &cliRun{l: l, interrupt: cancel, done: make(chan struct{})}
	go func() {
		defer close(run.done)
		run.code = noderota(ctx, cli.Process{
			Args: append([]string{"noderota"}, args...), Env: []string{"KUBECONFIG=" + l.Kubeconfig}, Stdout: &run.stdout, Stderr: &run.stderr,
		})
	}()
	l.t.Cleanup(func() {
		cancel()
		<-run.done
		if l.t.Failed() {
			l.t.Logf("noderota %s: exit code %d\n%s", strings.Join(args, " "), run.code, run.output())
		}
	})
	return run
}

// runCLI runs noderota to its end.
func (l *testLab) runCLI(args ...string) *cliRun {
	l.t.Helper()
	run := l.startCLI(args...)
	run.wait()
	return run
}

func (r *cliRun) output() string { return r.stdout.String() + r.stderr.String() }

func (r *cliRun) hasEnded() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// wait returns the exit code.
func (r *cliRun) wait() int {
	r.l.t.Helper()
	r.l.eventually("the command ends", r.hasEnded)
	return r.code
}

// awaitOutput waits until the command has printed each text.
func (r *cliRun) awaitOutput(texts ...string) {
	r.l.t.Helper()
	for _, text := range texts {
		r.l.eventually(fmt.Sprintf("the command prints %q", text), func() bool { return r.hasEnded() || strings.Contains(r.output(), text) })
		if !strings.Contains(r.output(), text) {
			r.l.t.Fatalf("the command ended without printing %q", text)
		}
	}
}
