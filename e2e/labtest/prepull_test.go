package labtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/e2e/lab"
)

const (
	idleImageFlag = "--idle-image=noderota:test"
	anyPuller     = "app.kubernetes.io/component in (prepull, prepuller, prepuller-hook)"
)

func (l *testLab) pullers() []appsv1.DaemonSet {
	l.t.Helper()
	list, err := l.Client.AppsV1().DaemonSets("").List(l.ctx, metav1.ListOptions{LabelSelector: anyPuller})
	l.must(err)
	return list.Items
}

// pullLeftovers names the pullers and all Jobs.
func (l *testLab) pullLeftovers() (names []string) {
	l.t.Helper()
	for _, set := range l.pullers() {
		names = append(names, "daemonset/"+set.Name)
	}
	jobs, err := l.Client.BatchV1().Jobs("").List(l.ctx, metav1.ListOptions{})
	l.must(err)
	for _, job := range jobs.Items {
		names = append(names, "job/"+job.Name)
	}
	return names
}

func (l *testLab) expectNoPullLeftovers() {
	l.t.Helper()
	if left := l.pullLeftovers(); len(left) > 0 {
		l.t.Fatalf("left behind: %v", left)
	}
}

// addRestrictedNamespace enforces the restricted Pod Security level.
func (l *testLab) addRestrictedNamespace(name string) {
	l.t.Helper()
	l.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}})
	l.eventuallyOK(func() error {
		_, err := l.Client.CoreV1().ServiceAccounts(name).Get(l.ctx, "default", metav1.GetOptions{})
		return err
	})
}

func TestPrepullGoesByPodsAndNotByTheNodesImageList(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a")
	b := lab.NodeObject("b")
	b.Status.Images = []corev1.ContainerImage{{Names: []string{"big:1"}}}
	_, err := l.AddNode(l.ctx, b)
	l.must(err)
	l.addRestrictedNamespace("strict")
	l.SteerImage("big:1", lab.Behaviour{Fault: lab.NeverStarts}, "b")

	run := l.startCLI("prepull", "big:1", idleImageFlag, "-n", "strict")
	run.awaitOutput("a: done", "b: pulling", "1 of 2 nodes have big:1")
	run.keepsRunning()
	l.SteerImage("big:1", lab.Behaviour{})
	run.endsWith(0)
	l.expectNoPullLeftovers()
	l.eventually("the puller's pods are gone", func() bool { return len(l.pods(anyPuller)) == 0 })
}

func TestPrepullNamesTheNodesThatItSkipsAndWaitsForOneThatJoins(t *testing.T) {
	t.Parallel()
	l := newLab(t, "unselected")
	for _, name := range []string{"a", "down", "tainted", "tolerated", "leaving", "cordoned"} {
		l.addNode(name, "pool", "apps")
	}
	l.stopNode("down")
	l.setCordon("cordoned", true)
	l.patchNode("tainted", `{"spec":{"taints":[{"key":"gpu","effect":"NoSchedule"}]}}`)
	l.patchNode("tolerated", `{"spec":{"taints":[{"key":"team","value":"x","effect":"NoSchedule"}]}}`)
	l.patchNode("leaving", `{"spec":{"taints":[{"key":"ToBeDeletedByClusterAutoscaler","effect":"NoSchedule"}]}}`)
	l.SteerImage("big:1", lab.Behaviour{Fault: lab.NeverStarts}, "a", "joined")

	run := l.startCLI("prepull", "big:1", "small:1", idleImageFlag, "-l", "pool=apps", "--tolerate=team=x:noschedule", "-o", "json")
	run.awaitOutput("2 of 3 nodes have the 2 images", "not waiting for down: not Ready")
	l.addNode("joined", "pool", "apps")
	run.awaitOutput("joined: pulling")
	l.SteerImage("big:1", lab.Behaviour{}, "a")
	run.awaitOutput("3 of 4 nodes")
	run.keepsRunning()
	l.SteerImage("big:1", lab.Behaviour{})
	run.endsWith(0)

	var result struct {
		Outcome string
		Images  []string
		Nodes   []struct{ Name, State, Reason string }
	}
	l.must(json.Unmarshal([]byte(run.stdout.String()), &result))
	const want = "{pulled [big:1 small:1] [{a done } {cordoned done } {down skipped not Ready} {joined done } {leaving skipped being removed} " +
		"{tainted skipped taint gpu:NoSchedule is not tolerated} {tolerated done } {unselected skipped not selected}]}"
	if got := fmt.Sprint(result); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestPrepullNamesEachFailureAndCleansUp(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	fails := func(message string) lab.Behaviour { return lab.Behaviour{Fault: lab.PullFails, Message: message} }
	l.SteerImage("typo:1", fails("typo:1: not found"))
	l.SteerImage("amd64:1", fails("no match for platform in manifest: not found"), "b")
	l.SteerImage("private:1", fails("401 Unauthorized"), "b")

	l.runCLI("prepull", "good:1", "typo:1", idleImageFlag).endsWith(1, "prepull failed\n  a, b: cannot pull typo:1: typo:1: not found")
	l.expectNoPullLeftovers()
	l.runCLI("prepull", "amd64:1", idleImageFlag).endsWith(1, "\n  b: cannot pull amd64:1", "kubernetes.io/arch")
	l.timesOut([]string{"prepull", "private:1", idleImageFlag}, "prepull timed out\n  b: cannot pull private:1: 401 Unauthorized")
	l.expectNoPullLeftovers()

	run := l.startCLI("prepull", "private:1", idleImageFlag)
	run.awaitOutput("401 Unauthorized")
	run.interrupt()
	run.endsWith(130, "prepull interrupted\n  b: cannot pull private:1")
	l.expectNoPullLeftovers()

	run = l.startCLI("prepull", "private:1", idleImageFlag)
	run.awaitOutput("401 Unauthorized")
	l.must(l.Client.AppsV1().DaemonSets("default").Delete(l.ctx, l.pullers()[0].Name, metav1.DeleteOptions{}))
	run.endsWith(1, "was deleted by someone else")

	l.runCLI("prepull", "good:1", idleImageFlag, "-l", "pool=typo").endsWith(1, "no node is eligible\n  a, b: not selected")
	l.runCLI("prepull", "good:1", idleImageFlag, "-n", "absent").endsWith(1, `namespaces "absent" not found`)
	l.runCLI("prepull", "--from=deploy/absent", idleImageFlag).endsWith(1, "--from:", "not found")
	l.runCLI("prepull", "--from-nodes=pool=typo", idleImageFlag).endsWith(1, "--from-nodes: no node matches")
	l.runCLI("prepull", "good:1").endsWith(2, "--idle-image")
	l.expectNoPullLeftovers()
}

func TestPrepullOfAKilledCommandExpires(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a")
	l.SteerImage("big:1", lab.Behaviour{Fault: lab.NeverStarts})
	// To the cluster, a command that can delete nothing is one that was killed.
	link, kubeconfig := l.newLink()
	link.Intercept(func(request lab.Request) int {
		if request.Method == http.MethodDelete {
			return http.StatusForbidden
		}
		return 0
	})
	l.timesOut([]string{"prepull", "big:1", idleImageFlag, "-o=json", "--kubeconfig", kubeconfig}, "could not be removed now, and will be deleted with the Job")
	l.eventually("the cluster has removed the puller", func() bool { return len(l.pullLeftovers())+len(l.pods(anyPuller)) == 0 })
}

func TestPrepullNeedsNoTimerAndReplacesOnlyItsOwnKind(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a")
	link, kubeconfig := l.newLink()
	link.Intercept(func(request lab.Request) int {
		if strings.Contains(request.Path, "/jobs") {
			return http.StatusForbidden
		}
		return 0
	})
	run := l.runCLI("prepull", "big:1", idleImageFlag, "--kubeconfig", kubeconfig)
	run.endsWith(0)
	run.awaitOutput("will stay if this command is killed")
	l.expectNoPullLeftovers()

	theirs := lab.DaemonSet("taken")
	job := &batchv1.Job{ObjectMeta: theirs.ObjectMeta, Spec: batchv1.JobSpec{Suspend: new(true), Template: *theirs.Spec.Template.DeepCopy()}}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	l.create(theirs, job)
	l.runCLI("prepull", "big:1", idleImageFlag, "--job=taken").endsWith(1, "is not a puller of noderota's")
	_, err := l.Client.AppsV1().DaemonSets("default").Get(l.ctx, "taken", metav1.GetOptions{})
	l.must(err)
	// A hook has nothing to wait for where its node group is scaled to zero.
	l.runCLI("prepull", "big:1", idleImageFlag, "--job=taken", "-l", "pool=empty").endsWith(0)
}

func TestPrepullSitsOutAnOutage(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a")
	l.SteerImage("big:1", lab.Behaviour{Fault: lab.NeverStarts})
	link, kubeconfig := l.newLink()
	link.Intercept(func(request lab.Request) int {
		if request.Method == http.MethodPost {
			return http.StatusServiceUnavailable
		}
		return 0
	})
	run := l.startCLI("prepull", "big:1", idleImageFlag, "--kubeconfig", kubeconfig)
	run.awaitOutput("trying again")
	link.Restore()
	run.awaitOutput("a: pulling")
	link.Fail(http.StatusServiceUnavailable)
	run.awaitOutput("the cluster cannot be read")
	l.SteerImage("big:1", lab.Behaviour{})
	link.Restore()
	run.endsWith(0)
	l.expectNoPullLeftovers()
}

// pulledWhere describes each puller pod as "NODE NAMESPACE IMAGES SECRETS".
func (l *testLab) pulledWhere() (pods []string) {
	for _, pod := range l.pods(anyPuller) {
		var images []string
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			images = append(images, container.Image)
		}
		pods = append(pods, fmt.Sprint(pod.Spec.NodeName, " ", pod.Namespace, " ", images, pod.Spec.ImagePullSecrets))
	}
	slices.Sort(pods)
	return pods
}

func (l *testLab) expectPull(args []string, want ...string) {
	l.t.Helper()
	l.SteerImage("agent:1", lab.Behaviour{Fault: lab.NeverStarts})
	run := l.startCLI(args...)
	l.eventuallyOK(func() error {
		if got := l.pulledWhere(); !slices.Equal(got, want) {
			return fmt.Errorf("the pullers are\n%s", strings.Join(got, "\n"))
		}
		return nil
	})
	l.SteerImage("agent:1", lab.Behaviour{})
	run.endsWith(0)
	l.expectNoPullLeftovers()
}

func TestPrepullTakesImagesSecretsAndPlacementFromWhatWouldMove(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.addNode("old", "pool", "old", "disk", "ssd")
	agents := lab.DaemonSet("agent")
	agents.Labels["app.kubernetes.io/component"] = "agent"
	agents.Spec.Template.Spec.Containers[0].Command = []string{"/noderota", "agent"}
	lookalike := lab.DaemonSet("a-lookalike")
	lookalike.Labels, lookalike.Spec.Template.Spec.Containers[0].Command = agents.Labels, agents.Spec.Template.Spec.Containers[0].Command
	agents.Spec.Template.Spec.HostPID = true
	web, db, pinned, shop := lab.Deployment("web", 2), lab.StatefulSet("db", 1), lab.Deployment("pinned", 1), lab.Deployment("shop", 1)
	web.Spec.Template.Spec.InitContainers = []corev1.Container{{Name: "init", Image: "migrate:1"}}
	db.Spec.Template.Spec.NodeSelector = map[string]string{"disk": "ssd"}
	pinned.Spec.Template.Spec.NodeSelector = map[string]string{"pool": "old"}
	shop.Namespace, shop.Spec.Template.Spec.ServiceAccountName = "shop", "buyer"
	l.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}},
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "buyer"}, ImagePullSecrets: []corev1.LocalObjectReference{{Name: "key"}}},
		agents, lookalike, web, db, pinned, shop, lab.Deployment("api", 1), lab.Pod("bare", "old"))
	l.runCLI("wait", "-A", "-l", "app").endsWith(0)
	l.addNode("new", "pool", "new")
	l.addNode("new-ssd", "pool", "new", "disk", "ssd")

	l.expectPull([]string{"prepull", "--from-nodes", "pool=old"},
		"new default [agent:1 api:1 migrate:1 web:1] []", "new shop [agent:1 shop:1] [{key}]",
		"new-ssd default [agent:1 api:1 migrate:1 web:1] []", "new-ssd default [agent:1 db:1] []", "new-ssd shop [agent:1 shop:1] [{key}]")
	l.expectPull([]string{"prepull", "--from", "deployment/shop/shop", "--from", "sts/db", "extra:1", "--pull-secret=mine", "-l", "pool!=old,disk"},
		"new-ssd default [agent:1 db:1] []", "new-ssd default [agent:1 extra:1] [{mine}]", "new-ssd shop [agent:1 shop:1] [{key}]")
}

func TestPrepullPassesOnThePullSecretOfItsOwnImage(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a")
	l.succeeds(l.helm("helm", "install", "--set=image.repository=agent,image.tag=1,image.pullSecrets[0].name=ours,configuration.rebootMethod=logind"))
	l.runCLI("wait", "ds/noderota", "-n", "kube-system").endsWith(0)
	l.addRestrictedNamespace("shop")
	_, err := l.Client.CoreV1().ServiceAccounts("shop").Patch(l.ctx, "default", types.MergePatchType, []byte(`{"imagePullSecrets":[{"name":"shops"}]}`), metav1.PatchOptions{})
	l.must(err)

	l.expectPull([]string{"prepull", "web:1"}, "a kube-system [agent:1 web:1] [{ours}]")
	l.expectPull([]string{"prepull", "web:1", "--idle-image=agent:1", "--pull-secret=mine"}, "a default [agent:1 web:1] [{mine} {ours}]")
	l.expectPull([]string{"prepull", "web:1", "-n", "shop"}, "a shop [agent:1 web:1] [{shops} {ours}]")
	l.runCLI("prepull", "web:1", "-n", "shop").awaitOutput("a copy of the pull secret kube-system/ours in namespace shop")
	l.expectPull([]string{"prepull", "agent:1", "--idle-image=public:1"}, "a default [public:1 agent:1] []")
}
