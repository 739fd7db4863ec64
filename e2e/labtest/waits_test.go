package labtest

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/internal/state/node"
)

// refuse has an admission policy turn down the changes of Node a for which the expression is false.
func (r *rota) refuse(allowed, probe string) (lift func()) {
	r.t.Helper()
	meta := metav1.ObjectMeta{Name: "house-rules"}
	rule := admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Update},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes"}},
	}, ResourceNames: []string{"a"}}
	r.create(&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{rule}},
		Validations:      []admissionv1.Validation{{Expression: allowed, Message: "the house rules forbid it"}},
	}}, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}})
	// The API server goes on applying a deleted policy for a moment, which would hit the lab's next test.
	lasting := *r.testLab
	lasting.ctx = context.WithoutCancel(r.ctx)
	refused := func() bool {
		_, err := r.Client.CoreV1().Nodes().Patch(lasting.ctx, "a", types.MergePatchType, []byte(probe), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil && strings.Contains(err.Error(), meta.Name)
	}
	r.eventually("the policy is in force", refused)
	lift = sync.OnceFunc(func() {
		r.must(r.Client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Delete(lasting.ctx, meta.Name, metav1.DeleteOptions{}))
		lasting.eventually("the policy is lifted", func() bool { return !refused() })
	})
	r.t.Cleanup(lift)
	return lift
}

const (
	sameLabels, labelProbe           = "object.metadata.labels == oldObject.metadata.labels", `{"metadata":{"labels":{"x":"y"}}}`
	sameAnnotations, annotationProbe = "object.metadata.?annotations == oldObject.metadata.?annotations", `{"metadata":{"annotations":{"x":"y"}}}`
)

func TestNodeWhoseTurnIsRefusedNamesItAndLetsOthersGo(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string][2]string{
		"labels":      {sameLabels, labelProbe},
		"annotations": {sameAnnotations, annotationProbe},
		"the cordon":  {"!object.spec.?unschedulable.orValue(false)", `{"spec":{"unschedulable":true}}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newLab(t, "a", "b").startAgents()
			defer r.refuse(policy[0], policy[1])()
			r.agent("a").SetDue(true)
			r.awaitEvent("a", "WriteRefused: ", "the house rules forbid it")
			r.awaitStatus("the house rules forbid it")
			r.makeDue("b")
			r.awaitRebooted("b")
			r.awaitMetric("a", "noderota_api_reachable", "} 1\n")
			r.expectUncordonedSoFar("a")
		})
	}
}

func TestNodeIsRestoredAsFarAsAPolicyAllowsAndKeepsItsSlot(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents("--lock-ttl=4s", "--reboot-timeout=10m")
	r.loseNode("a")
	r.makeDue("b")
	lift := r.refuse(sameLabels, labelProbe)
	defer lift()
	r.agent("a").PowerOn()
	r.awaitExplained("a", "refused", "the house rules forbid it")
	r.eventually("a is uncordoned", func() bool { return !r.isCordoned("a") })
	r.never("a is written off", 6*time.Second, func() bool { return strings.Contains(r.lockAnnotations()["noderota.io/lock"], `"failure"`) })
	lift()
	r.awaitRebooted("a", "b")
}

func TestQuorumThatNeedsTheCordonedNodeEndsTheTurn(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b", "c")
	db := lab.StatefulSet("db", 3)
	db.Spec.Template.Spec.Affinity = lab.OnePerNode("db", 3).Spec.Template.Spec.Affinity
	l.create(db)
	l.awaitReady("db", 3)
	last := l.pods("statefulset.kubernetes.io/pod-name=db-2")[0].Spec.NodeName
	notify, received := l.notifyReceiver()
	r := l.startAgents(notify, "--quorum=sts/default/db=2", "--drain-timeout=8s", "--recovery-timeout=2s")
	release := r.holdDrain("slow", last)
	r.makeDue(last)
	r.eventually("db-2 has been evicted", func() bool {
		pods := r.pods("app=db")
		return len(pods) == 3 && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Name == "db-2" && pod.Spec.NodeName == "" })
	})
	patch := `{"spec":{"template":{"metadata":{"annotations":{"v":"2"}}}}}`
	_, err := r.Client.AppsV1().StatefulSets("default").Patch(r.ctx, "db", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	r.must(err)
	r.must(r.Client.CoreV1().Pods("default").Delete(r.ctx, "slow", metav1.DeleteOptions{}))
	release()
	r.awaitRolledBack(last, "quorum", "statefulset/default/db")
	for _, text := range []string{"has been draining for over 2s", "was rolled back"} {
		r.awaitLine("the notifications", []string{text}, received.String)
	}
}

func TestSentinelThatGivesNoAnswerIsNotTakenForNo(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents()
	silent := fleet.Habits{SentinelError: errors.New("no answer within 2m0s"), SentinelSticks: true}
	release := r.holdDrain("slow", "a")
	r.makeDue("a")
	r.awaitBlocked("a", "drain", "slow")
	r.agent("a").SetHabits(silent)
	r.agent("b").SetHabits(silent)
	r.agent("a").Restart()
	r.awaitEvent("a", "SentinelError: ", "no answer within")
	r.awaitMetric("b", "noderota_sentinel_error", "} 1\n")
	r.awaitStatus("b ", "the sentinel gives no answer: no answer within")
	release()
	r.awaitBlocked("a", "reboot-loop")
	r.agent("a").SetHabits(fleet.Habits{})
	r.never("a takes a second turn", time.Second, func() bool { return r.turn("a").IsOut() })
	r.expectOrder("a")
	if rollbacks := r.logged("a", "RolledBack"); len(rollbacks) > 0 {
		t.Errorf("a rolled back: %s", rollbacks)
	}
}

func TestRebootTimeoutOutlastsAShorterLockTTL(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents("--lock-ttl=2s", "--reboot-timeout=1h")
	r.loseNode("a")
	r.makeDue("b")
	r.never("a is written off", 5*time.Second, func() bool { return len(r.logged("b", "failed")) > 0 })
	r.agent("a").PowerOn()
	r.awaitRebooted("a", "b")
}

func TestAgentDoesNotFightOverItsTaint(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents("--prefer-no-schedule-taint=example.com/due")
	release := r.holdDrain("slow", "a")
	r.beginTurn("a")
	r.makeDue("b")
	removals := 0
	r.never("the taint keeps coming back", 3*time.Second, func() bool {
		if len(r.getNode("b").Spec.Taints) > 0 {
			removals++
			r.patchNode("b", `{"spec":{"taints":null}}`)
		}
		return removals > 2
	})
	r.awaitEvent("b", "WriteRefused: ", "example.com/due")
	release()
	r.awaitRebooted("a", "b")
}

func TestTurnWhoseRecordIsRemovedIsRestoredFromTheLock(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").installAgents(fleet.Options{Bare: true})
	before := r.getNode("a")
	r.addAgents()
	r.agent("a").SetHabits(fleet.Habits{Reaction: fleet.Ignores})
	r.makeDue("a", "b")
	r.eventually("a is asked to reboot", func() bool { return r.agent("a").Asks() > 0 })
	r.patchNode("a", `{"metadata":{"annotations":{"noderota.io/turn":null}}}`)
	r.awaitEvent("a", "RecordLost: ")
	r.never("b begins, or a is uncordoned", time.Second, func() bool { return r.turn("b").IsOut() || !r.isCordoned("a") })
	r.agent("a").PowerOff()
	r.agent("a").PowerOn()
	r.awaitRebooted("a", "b")
	after := r.nodeWithoutNotes("a")
	if after.Spec.Unschedulable || !maps.Equal(after.Labels, before.Labels) || after.Annotations["karpenter.sh/do-not-disrupt"] != "" {
		t.Errorf("a is left with %v %v, cordoned: %t", after.Labels, after.Annotations, after.Spec.Unschedulable)
	}
}

func TestKuredsTurnIsNotTakenOverTwice(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	kured := lab.DaemonSet("kured")
	kured.Namespace, kured.Spec.Template.Spec.NodeSelector = "kube-system", map[string]string{"stopped": "true"}
	kured.Annotations = map[string]string{"weave.works/kured-node-lock": `{"nodeID":"a","metadata":{"unschedulable":false},"created":"2026-01-01T00:00:00Z","TTL":0}`}
	l.create(kured)
	l.setCordon("a", true)
	r := l.installAgents(fleet.Options{})
	r.fleet.Referee.InheritTurn("a")
	r.addAgents()
	r.awaitEvent("a", "TurnFinished: ")
	r.setCordon("a", true)
	r.must(r.Client.CoordinationV1().Leases("kube-system").Delete(r.ctx, "noderota", metav1.DeleteOptions{}))
	r.agent("a").Restart()
	r.makeDue("b")
	r.awaitRebooted("b")
	if !r.isCordoned("a") || len(r.logged("a", "taking over")) != 1 {
		t.Errorf("a was taken over again; cordoned: %t", r.isCordoned("a"))
	}
}

func TestInstallsWithDifferentLocksDoNotNoticeEachOther(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b", "c")
	r := l.installAgents(fleet.Options{Bare: true})
	r.addAgent("a")
	r.addAgent("b")
	release := r.holdDrain("slow", "a")
	r.beginTurn("a")
	r.mustRun("reboot", "b")
	r.awaitPhase("a", "draining")
	r.awaitPhase("b", "waiting")

	manifest, err := exec.CommandContext(r.ctx, "helm", "template", "other", "../../charts/noderota", "-n", "kube-system", "--set", "configuration.lockName=other").Output()
	r.must(err)
	path := filepath.Join(t.TempDir(), "other.yaml")
	r.must(os.WriteFile(path, manifest, 0o600))
	other := l.installAgents(fleet.Options{Bare: true, Manifest: path})
	other.addAgent("c")
	other.makeDue("c")
	other.awaitEvent("c", "TurnFinished: ")
	other.agent("c").Kill()
	r.must(r.Client.AppsV1().DaemonSets("kube-system").Delete(r.ctx, "other-noderota", metav1.DeleteOptions{}))
	r.mustRun("cleanup", "--lock-name=other")

	if r.turn("a").Phase != "draining" || !r.isCordoned("a") || r.getNode("c").Annotations[node.NotesAnnotation] != "" {
		t.Errorf("after the other's cleanup a is %+v", r.turn("a"))
	}
	release()
	r.awaitRebooted("a", "b")
}
