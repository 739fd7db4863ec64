package labtest

import (
	"encoding/json"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/internal/cli/status"
)

func TestBusyHostHoldsTheCordonAndTheReboot(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents()
	r.agent("a").SetHabits(fleet.Habits{Busy: "dpkg (PID 7) holds its lock"})
	release := r.holdDrain("slow", "b")
	r.makeDue("a", "b")
	r.awaitExplained("a", "host-busy", "dpkg (PID 7)")
	r.agent("a").SetHabits(fleet.Habits{})
	r.awaitBlocked("a", "host-busy", "must stay idle for 30s")
	r.expectUncordonedSoFar("a")

	r.awaitBlocked("b", "drain", "slow")
	r.agent("b").SetHabits(fleet.Habits{Busy: "backup blocks shutdown"})
	release()
	r.awaitExplained("b", "host-busy", "backup blocks shutdown")
	if r.agent("b").Asks() > 0 {
		t.Error("b was asked to reboot")
	}
}

func TestHostThatCannotRebootIsNotDrained(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents()
	r.agent("a").SetHabits(fleet.Habits{CannotReboot: errors.New("the host has no program /bin/systemctl")})
	r.makeDue("a", "b")
	r.awaitExplained("a", "reboot-method", "/bin/systemctl")
	r.awaitRebooted("b")
	r.expectUncordonedSoFar("a")
}

func TestAgentSaysHowItStartedAndWhyItsNodeIsDue(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a")
	notify, received := l.notifyReceiver()
	r := l.startAgents(notify, "--blackout=2020-01-01")
	r.awaitLog("a", "the agent has started", "a simulated host", "a simulated sentinel", "method=command", "not 2020-01-01")
	r.agent("a").SetHabits(fleet.Habits{Reason: "linux-image-6.1 %s"})
	release := r.holdDrain("slow", "a")
	r.makeDue("a")
	r.awaitEvent("a", "Waiting: ", "linux-image-6.1 %s")
	r.awaitStatus("due for linux-image-6.1 %s")
	r.awaitLine("the notifications", []string{"Draining node a (linux-image-6.1 %s)"}, received.String)
	release()
	r.awaitRebooted("a")
}

func TestNodeWhoseBootIDsNeverMatchRebootsOnceTheCheckIsOff(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").installAgents(fleet.Options{})
	for name, check := range map[string]string{"a": "--check-boot-id=true", "b": "--check-boot-id=false"} {
		agent, err := r.fleet.Prepare(r.ctx, name, check)
		r.must(err)
		agent.SetHabits(fleet.Habits{OwnBootID: "the kernel's"})
		agent.SetDue(true)
		agent.Start()
	}
	r.awaitBlocked("a", "identity", "--check-boot-id=false")
	r.awaitRebooted("b")
	r.expectUncordonedSoFar("a")
}

const ownDaemonSet = "--daemonset=default/cni"

func TestNodesThatTheAgentsDaemonSetLeavesOutAreNamed(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	gpu := lab.NodeObject("gpu", "pool", "gpu")
	gpu.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	_, err := l.AddNode(l.ctx, gpu)
	l.must(err)
	r := l.installAgents(fleet.Options{Args: []string{ownDaemonSet}})
	r.runDaemon(2, 0)
	r.addAgent("a")
	r.addAgent("b")
	r.awaitStatus("gpu ", "no running agent", "does not tolerate the taint gpu:NoSchedule")
	var report status.Report
	r.must(json.Unmarshal([]byte(r.runCLI("status", "gpu", "-o", "json").stdout.String()), &report))
	if n := report.Nodes[0]; n.State != status.Idle || n.NoAgent == "" {
		t.Errorf("status has %+v", n)
	}
	r.awaitLine("noderota plan", []string{"no running agent"}, func() string { return r.runCLI("plan", "gpu").output() })

	r.patchNode("a", `{"spec":{"taints":[{"key":"new","effect":"NoSchedule"}]}}`)
	r.makeDue("a", "b")
	r.awaitExplained("a", "agent", "could not return", "new:NoSchedule")
	r.awaitRebooted("b")
	r.expectUncordonedSoFar("a")
}

func TestNodeWhoseAgentStopsAfterItsBootHaltsTheRoll(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents(ownDaemonSet)
	r.runDaemon(2, 0)
	r.loseNode("a")
	r.Node("a").Start()
	r.awaitStatus("it has booted, and its agent is starting")
	r.agent("a").SetDue(false)
	r.agent("a").Start()
	r.awaitRebooted("a")
	r.agent("a").Kill()
	r.daemonOn(lab.CrashLoop, "a")
	r.eventually("the DaemonSet shows it", func() bool {
		set, err := r.Client.AppsV1().DaemonSets("default").Get(r.ctx, "cni", metav1.GetOptions{})
		return err == nil && set.Status.NumberReady == 1
	})
	r.makeDue("b")
	r.awaitExplained("b", "probation", "its agent is not running")
	r.expectUncordonedSoFar("b")
}

func TestANodeStaysInItsBalancersWhereLeavingOnlyHarms(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		nodes  []string
		labels string
	}{
		"the only node": {[]string{"a"}, `{}`},
		"on AKS":        {[]string{"a", "b"}, `{"kubernetes.azure.com/cluster":"mc"}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t, c.nodes...)
			service := lab.Service("web")
			service.Spec.Type = corev1.ServiceTypeLoadBalancer
			l.create(service)
			l.patchNode("a", `{"metadata":{"labels":`+c.labels+`}}`)
			r := l.startAgents("--load-balancer-delay=1h")
			r.makeDue("a")
			r.awaitRebooted("a")
			for _, n := range r.history() {
				if _, left := n.Labels[corev1.LabelNodeExcludeBalancers]; left {
					t.Fatalf("node %s left its balancers", n.Name)
				}
			}
		})
	}
}

func TestLastNodeInALoadBalancerWaitsForAnotherToReturn(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	service := lab.Service("web")
	service.Spec.Type = corev1.ServiceTypeLoadBalancer
	l.create(service)
	r := l.startAgents("--load-balancer-delay=3s", "--load-balancer-return=1h")
	r.patchNode("a", `{"metadata":{"labels":{"`+corev1.LabelNodeExcludeBalancers+`":"false"}}}`)
	r.makeDue("a", "b")
	r.awaitBlocked("a", "delay", "--load-balancer-delay")
	r.awaitRebooted("a")
	r.awaitExplained("b", "load-balancer", "service/default/web", "node a")
	r.expectUncordonedSoFar("b")
	r.must(r.Client.CoreV1().Services("default").Delete(r.ctx, "web", metav1.DeleteOptions{}))
	r.awaitRebooted("b")
}
