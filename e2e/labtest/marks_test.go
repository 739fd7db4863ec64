package labtest

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/e2e/referee"
)

const (
	autoscalerMark = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	karpenterMark  = "karpenter.sh/do-not-disrupt"
)

func TestAutoscalersAreKeptOffForTheTurnAlone(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c").startAgents()
	r.patchNode("b", `{"metadata":{"annotations":{"`+autoscalerMark+`":"true"}}}`)
	r.makeDue("a", "b")
	r.awaitRebooted("a", "b")
	for _, node := range r.history() {
		if referee.TurnOf(node).IsOut() && (node.Annotations[autoscalerMark] != "true" || node.Annotations[karpenterMark] != "true") {
			t.Fatalf("in its turn %s has the annotations %v", node.Name, node.Annotations)
		}
		if _, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]; node.Spec.Unschedulable && !excluded {
			t.Fatalf("%s is cordoned and still in the load balancers", node.Name)
		}
	}
	if a, b := r.nodeWithoutNotes("a").Annotations, r.nodeWithoutNotes("b").Annotations; len(a) > 0 || !maps.Equal(b, map[string]string{autoscalerMark: "true"}) {
		t.Errorf("afterwards a has %v and b has %v", a, b)
	}
}

func TestNodesThatAreExcludedOrBeingRemovedTakeNoTurn(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c").startAgents()
	r.patchNode("a", `{"spec":{"taints":[{"key":"ToBeDeletedByClusterAutoscaler","value":"1","effect":"NoSchedule"}]}}`)
	r.patchNode("b", `{"metadata":{"labels":{"noderota.io/exclude":"true"}}}`)
	r.makeDue("a", "b", "c")
	r.awaitRebooted("c")
	r.awaitBlocked("a", "excluded", "autoscaler")
	r.awaitExplained("b", "excluded", "noderota.io/exclude")
	r.expectUncordonedSoFar("a", "b")
	r.patchNode("b", `{"metadata":{"labels":{"noderota.io/exclude":null}}}`)
	r.awaitRebooted("b")
}

func TestLabelsComeBeforeTheCordonAndAfterTheBoot(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c").startAgents("--pre-reboot-node-labels=db=leaving", "--post-reboot-node-labels=db=ready")
	oldBoot := r.Node("a").BootID()
	r.loseNode("a")
	r.eventually("a is not ready", func() bool { return !lab.IsNodeReady(r.getNode("a")) })
	r.agent("a").PowerOn()
	r.awaitRebooted("a")
	leaving := r.firstVersion("a", "leaving", 0, func(n *corev1.Node) bool { return n.Labels["db"] == "leaving" })
	cordoned := r.firstVersion("a", "cordoned", 0, func(n *corev1.Node) bool { return n.Spec.Unschedulable })
	back := r.firstVersion("a", "back", 0, func(n *corev1.Node) bool { return n.Status.NodeInfo.BootID != oldBoot && lab.IsNodeReady(n) })
	ready := r.firstVersion("a", "labelled ready", 0, func(n *corev1.Node) bool { return n.Labels["db"] == "ready" })
	if leaving >= cordoned || ready <= back || r.getNode("a").Labels["db"] != "ready" {
		t.Errorf("the versions were: leaving %d, cordoned %d, back %d, ready %d", leaving, cordoned, back, ready)
	}
}

// This is promise 2.
func TestTurnLeavesWhatOthersGaveTheNode(t *testing.T) {
	t.Parallel()
	r := newLab(t, "rebooted", "refused", "kept").startAgents("--prefer-no-schedule-taint=example.com/due")
	r.agent("refused").SetHabits(fleet.Habits{Reaction: fleet.Refuses})
	for _, name := range []string{"rebooted", "refused", "kept"} {
		r.patchNode(name, `{"metadata":{"labels":{"`+corev1.LabelNodeExcludeBalancers+`":"","team":"x"},"annotations":{"`+karpenterMark+`":"false"}},
			"spec":{"taints":[{"key":"example.com/due","value":"theirs","effect":"PreferNoSchedule"}]}}`)
		release := r.holdDrain("on-"+name, name)
		want := r.nodeWithoutNotes(name)
		r.makeDue(name)
		r.awaitBlocked(name, "drain")
		r.patchNode(name, `{"metadata":{"labels":{"team":null,"rack":"7"}}}`)
		delete(want.Labels, "team")
		want.Labels["rack"] = "7"
		if name == "kept" {
			r.patchNode(name, `{"metadata":{"annotations":{"noderota.io/keep-cordoned":"true"}}}`)
			want.Annotations["noderota.io/keep-cordoned"], want.Spec.Unschedulable = "true", true
		}
		release()
		if name == "refused" {
			r.awaitRolledBack(name)
			r.agent(name).SetDue(false)
			r.awaitPhase(name, "idle")
		} else {
			r.awaitRebooted(name)
		}
		got := r.nodeWithoutNotes(name)
		got.Spec.Taints = slices.DeleteFunc(got.Spec.Taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") })
		if !maps.Equal(got.Labels, want.Labels) || !maps.Equal(got.Annotations, want.Annotations) || !reflect.DeepEqual(got.Spec, want.Spec) {
			t.Errorf("%s has\n%v %v %v, not\n%v %v %v", name, got.Labels, got.Annotations, got.Spec, want.Labels, want.Annotations, want.Spec)
		}
	}
}

func TestWaitingNodeCarriesKuredsTaintAndAnnotations(t *testing.T) {
	t.Parallel()
	const inProgress, lastNeeded = "weave.works/kured-reboot-in-progress", "weave.works/kured-most-recent-reboot-needed"
	r := newLab(t, "a", "b").startAgents("--prefer-no-schedule-taint=example.com/due", "--annotate-nodes")
	tainted := func(node *corev1.Node) bool {
		return slices.Contains(node.Spec.Taints, corev1.Taint{Key: "example.com/due", Effect: corev1.TaintEffectPreferNoSchedule})
	}
	r.loseNode("a")
	r.makeDue("b")
	r.eventually("b is marked as waiting", func() bool {
		b := r.getNode("b")
		return tainted(b) && b.Annotations[inProgress] != "" && b.Annotations[lastNeeded] != ""
	})
	r.agent("a").PowerOn()
	r.awaitRebooted("a", "b")
	if b := r.getNode("b"); tainted(b) || b.Annotations[inProgress] != "" || b.Annotations[lastNeeded] == "" {
		t.Errorf("afterwards b has %v and %v", b.Spec.Taints, b.Annotations)
	}
}

func TestNotificationsComeOnceAndInOrder(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a")
	notify, received := l.notifyReceiver()
	r := l.startAgents(notify, "--message-template-drain=%s goes soon")
	r.makeDue("a")
	r.awaitRebooted("a")
	r.awaitLine("the notifications", []string{"successfully"}, received.String)
	r.agent("a").Restart()
	r.awaitMetric("a", "noderota_state{", `state="idle"`, "} 1\n")
	if want := "a goes soon\nRebooting node a\nNode a rebooted & uncordoned successfully!\n"; received.String() != want {
		t.Errorf("the notifications were:\n%s", received)
	}
}

func TestDeadNotificationServiceHoldsNoTurnAndLeaksNoSecret(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a")
	nobody, err := lab.ReserveAddress()
	l.must(err)
	r := l.startAgents("--notify-url=generic+http://" + nobody + "/hook/s3cr3tt0ken")
	r.makeDue("a")
	r.awaitRebooted("a")
	r.awaitLog("a", "level=warning", "notif")
	if strings.Contains(r.log.String(), "s3cr3tt0ken") {
		t.Error("the log has the secret")
	}
}
