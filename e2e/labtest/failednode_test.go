package labtest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
)

// loseNode has a node go down for its reboot and stay down.
func (r *rota) loseNode(node string) {
	r.t.Helper()
	r.agent(node).SetHabits(fleet.Habits{Reaction: fleet.StaysDown})
	r.makeDue(node)
	r.awaitDown(node)
}

func TestDeletedHolderFreesItsLockSlotOnceItCanNoLongerReturn(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c").startAgents("--lock-ttl=0", "--reboot-timeout=8s")
	r.loseNode("a")
	r.makeDue("b")
	r.awaitBlocked("b", "lock", "held by a")
	r.expectUncordonedSoFar("b")
	r.deleteNode("a")
	r.awaitRebooted("b")
	if holders := r.holders(); len(holders) > 0 {
		t.Errorf("the lock still has %v", holders)
	}
}

// This is promise 6.
func TestNodeThatDoesNotComeBackHaltsTheRoll(t *testing.T) {
	t.Parallel()
	for name, fix := range map[string]func(*rota){
		"until it returns":    func(r *rota) { r.agent("a").PowerOn(); r.awaitRebooted("a") },
		"until it is deleted": func(r *rota) { r.deleteNode("a") },
		"until it is unlocked": func(r *rota) {
			if run := r.runCLI("unlock", "a"); run.code != 0 {
				r.t.Fatal("it could not be unlocked")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newLab(t, "a", "b", "c").installAgents(fleet.Options{})
			r.addAgent("a", "--lock-ttl=2s")
			r.addAgent("b")
			r.addAgent("c")
			r.loseNode("a")
			r.makeDue("b", "c")
			r.awaitEvent("a", "NodeFailed: ")
			r.awaitBlocked("b", "failed-nodes", "failed node a")
			r.awaitStatus("failed node a")
			for _, node := range []string{"b", "c"} {
				r.awaitMetric(node, `failed_node="a"`, "} 1\n")
				r.awaitMetric(node, "noderota_roll_halted", "} 1\n")
			}
			r.expectUncordonedSoFar("b", "c")
			fix(r)
			r.awaitRebooted("b", "c")
			r.awaitMetric("b", "noderota_roll_halted", "} 0\n")
			if _, metrics := r.fetch("b", "/metrics"); strings.Contains(metrics, `failed_node="a"`) {
				t.Error("a is still reported as failed")
			}
		})
	}
}

func TestMaxFailedNodesPutsUpWithThatManyAndNoMore(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c", "d").startAgents("--max-failed-nodes=1", "--reboot-timeout=3s")
	r.loseNode("a")
	r.makeDue("b")
	r.awaitRebooted("b")
	r.loseNode("c")
	r.makeDue("d")
	r.awaitBlocked("d", "failed-nodes", "a (", "c (")
	r.expectUncordonedSoFar("d")
}

func TestLiveHolderOutlastsTheLockTTL(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c").startAgents("--lock-ttl=3s")
	r.SteerPod("slow", lab.Behaviour{StopTime: 9 * time.Second})
	r.placePod("slow", "a")
	r.makeDue("a", "b")
	r.awaitRebooted("a", "b")
	r.expectOrder("a", "b")
	if failures := linesWithAll(r.log.String(), []string{"NodeFailed"}); len(failures) > 0 {
		t.Errorf("a live holder was reported: %s", failures)
	}
}

// This is promise 5.
func TestRebootThatDoesNotHappenIsNeverCalledOne(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b", "c")
	notify, received := l.notifyReceiver()
	r := l.startAgents(notify, "--reboot-timeout=2s", "--post-reboot-node-labels=booted=yes")
	a := r.agent("a")
	a.SetHabits(fleet.Habits{Reaction: fleet.Ignores})
	r.makeDue("a", "b")
	r.eventually("a is asked to reboot", func() bool { return a.Asks() > 0 })
	a.Restart()
	r.awaitPhase("a", "failed")
	r.awaitEvent("a", "NodeFailed: ", "--reboot-timeout")
	r.awaitMetric("a", `noderota_state{`, `state="failed"`, "} 1\n")
	a.Restart()
	r.awaitBlocked("b", "failed-nodes", "failed node a")
	r.expectUncordonedSoFar("b")
	if node := r.getNode("a"); !node.Spec.Unschedulable || node.Labels["booted"] != "" {
		t.Errorf("a is not left cordoned and unmarked: %v %v", node.Spec, node.Labels)
	}
	if text := received.String(); !strings.Contains(text, "Rebooting node a") || strings.Contains(text, "successfully") {
		t.Errorf("the notifications were:\n%s", text)
	}

	// An admin reboots it by hand.
	a.PowerOff()
	a.PowerOn()
	r.awaitRebooted("a", "b")
	r.awaitLine("the notifications", []string{"Node a rebooted"}, received.String)
}

func TestRefusedRebootIsRolledBack(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b", "c")
	notify, received := l.notifyReceiver()
	r := l.startAgents(notify)
	r.agent("a").SetHabits(fleet.Habits{Reaction: fleet.Refuses})
	r.makeDue("a", "b")
	r.awaitRolledBack("a", "did not start")
	r.awaitRebooted("b")
	r.awaitMetric("a", "noderota_turns_total{", `outcome="rolled_back"`, "} 1\n")
	if r.isCordoned("a") || strings.Contains(received.String(), "Node a rebooted") {
		t.Errorf("a is cordoned, or was called rebooted:\n%s", received)
	}
}

func TestSentinelThatSurvivesItsRebootIsNoLoop(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c").startAgents()
	r.agent("a").SetHabits(fleet.Habits{SentinelSticks: true})
	r.makeDue("a", "b")
	r.awaitRebooted("b")
	r.awaitExplained("a", "reboot-loop", "sentinel")
	r.agent("a").Restart()
	r.awaitMetric("a", "noderota_reboot_loop", "} 1\n")
	r.never("a takes a second turn", time.Second, func() bool { return r.turn("a").IsOut() })
	r.expectOrder("a", "b")

	r.agent("a").SetDue(false)
	r.awaitRebooted("a")
	r.awaitMetric("a", "noderota_reboot_loop", "} 0\n")
}

func TestLingeringStatusOfADaemonDoesNotEndTheTurn(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents("--recovery-timeout=3s")
	r.create(lab.DaemonSet("network"))
	r.awaitReady("network", 2)
	r.Node("a").Tune(func(m *lab.Machine) { m.Linger, m.NoticeTime = time.Second, time.Hour })
	r.loseNode("a")
	r.makeDue("b")
	r.SteerImage("network:1", lab.Behaviour{Fault: lab.CrashLoop}, "a")
	r.agent("a").PowerOn()
	r.awaitPhase("a", "failed")
	r.awaitEvent("a", "NodeFailed: ", "network")
	r.expectUncordonedSoFar("b")
	if !slices.Contains(r.holders(), "a") {
		t.Fatal("a has left the lock")
	}
	r.SteerImage("network:1", lab.Behaviour{})
	r.awaitRebooted("a", "b")
}

func TestNodesThatKeepTheirBootIDRollToo(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents()
	for _, agent := range r.fleet.Agents() {
		// Heartbeats are stored in whole seconds, and no real boot is quicker than that.
		agent.Node.Tune(func(m *lab.Machine) { m.KeepsBootID, m.BootTime, m.NoticeTime = true, 1100*time.Millisecond, time.Hour })
	}
	r.awaitRebooted(r.makeAllDue()...)
}

func TestAgentWithAnotherNodesNameTouchesNothing(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").installAgents(fleet.Options{})
	r.addAgent("b")
	r.launchAgent("a", "--node-id=b").SetDue(true)
	r.awaitBlocked("a", "identity", "--node-id")
	r.expectUncordonedSoFar("a", "b")
}
