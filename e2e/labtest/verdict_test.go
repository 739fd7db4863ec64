package labtest

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	corev1 "k8s.io/api/core/v1"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/internal/settings"
	"github.com/noderota/noderota/internal/state/lock"
	"github.com/noderota/noderota/internal/state/node"
)

func (r *rota) taint(name, key string) {
	r.t.Helper()
	r.eventuallyOK(func() error {
		n := r.getNode(name)
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
		_, err := r.Client.CoreV1().Nodes().Update(r.ctx, n, metav1.UpdateOptions{})
		return err
	})
}

// replaceDead does as Karpenter does.
func (r *rota) replaceDead(name string) {
	r.t.Helper()
	r.eventually(name+" is NotReady", func() bool { return !lab.IsNodeReady(r.getNode(name)) })
	r.taint(name, "karpenter.sh/disrupted")
	r.awaitLine("the lock", []string{`"node":"` + name + `"`}, func() string { return r.lockAnnotations()["noderota.io/lock"] })
	r.deleteNode(name)
	r.awaitEvent(name, "NodeLost: ")
}

// haltedCanary has rebooted a, whose daemon then crashes, while b and c wait.
func haltedCanary(t *testing.T) *rota {
	r := newLab(t, "a", "b", "c").startAgents("--canary-soak=4s", "--concurrency=4")
	r.runDaemon(3, 0)
	r.makeDue("a")
	r.awaitRebooted("a")
	r.daemonOn(lab.CrashLoop, "a")
	r.makeDue("b", "c")
	r.awaitBlocked("b", "probation", "node a", "daemonset/default/cni")
	return r
}

func TestNodesThatDieLaterAndAreReplacedHaltTheRollAtTheSecond(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c", "d", "e").startAgents()
	rebooted := []string{"a", "b", "c", "d"}
	for _, name := range rebooted {
		r.makeDue(name)
		r.awaitRebooted(name)
	}
	// The coordinator is spared, since its successor would take over a minute.
	var state lock.State
	r.eventually("there is a coordinator", func() bool {
		state = r.lockState()
		return state.Coordinator.Node != "" && state.Coordinator.Start == ""
	})
	dying := slices.DeleteFunc(rebooted, func(name string) bool { return name == state.Coordinator.Node })[:2]
	for _, name := range dying {
		r.agent(name).PowerOff()
		r.replaceDead(name)
	}
	r.makeDue("e")
	r.awaitBlocked("e", "lost-nodes", strings.Join(dying, ", "))
	r.expectUncordonedSoFar("e")
}

func TestASpotNodeThatWasHealthyIsNoLoss(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents("--max-lost-nodes=0")
	r.makeDue("a")
	r.awaitRebooted("a")
	// Only the lock outlasts the Node, and the agent writes to it second.
	isWatched := func() bool {
		_, watched := r.lockState().Watching("a")
		return watched
	}
	r.eventually("the lock has it on probation", isWatched)
	r.taint("a", "aws-node-termination-handler/spot-itn")
	r.eventually("its agent has seen the notice", func() bool { return node.NotesOf(r.getNode("a")).Probation.Dismissed })
	r.eventually("its agent has passed the notice on to the lock", func() bool { return !isWatched() })
	r.agent("a").PowerOff()
	r.deleteNode("a")
	r.makeDue("b")
	r.awaitRebooted("b")
}

func TestWhatComesAfterTheFaultIsNoExcuse(t *testing.T) {
	t.Parallel()
	for name, excuse := range map[string]func(*rota){
		"a node joins, where the daemon has yet to start": func(r *rota) {
			r.daemonOn(lab.NeverStarts, "new")
			r.addNode("new")
			r.eventually("it has its pod", func() bool { return len(r.pods("app=cni")) == 4 })
		},
		"the DaemonSet gets a new revision": func(r *rota) {
			patch := `{"spec":{"template":{"metadata":{"annotations":{"restarted":"now"}}}}}`
			_, err := r.Client.AppsV1().DaemonSets("default").Patch(r.ctx, "cni", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
			r.must(err)
		},
		"an autoscaler taints the node": func(r *rota) { r.taint("a", "karpenter.sh/disrupted") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := haltedCanary(t)
			excuse(r)
			r.never("the halt lifts", 6*time.Second, func() bool { return len(r.holders()) > 0 })
			r.expectOrder("a")
		})
	}
}

func TestANodeThatDoesNotStayUpHaltsTheRollWhileItLooksWell(t *testing.T) {
	t.Parallel()
	for cause, harm := range map[string]func(*rota){
		"booted again by itself": func(r *rota) { r.agent("a").PowerOff(); r.agent("a").PowerOn() },
		"unhealthy three times": func(r *rota) {
			for i := range 3 {
				r.daemonOn(lab.ProbeFails, "a")
				r.eventually("the relapse is counted", func() bool { return node.NotesOf(r.getNode("a")).Probation.Relapses > i })
				r.daemonOn(lab.Healthy, "a")
				r.eventually("it is over", func() bool { return node.NotesOf(r.getNode("a")).Probation.FaultSince.IsZero() })
			}
		},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			r := newLab(t, "a", "b").startAgents()
			r.runDaemon(2, 0)
			r.makeDue("a")
			r.awaitRebooted("a")
			harm(r)
			r.awaitStatus(cause, "must stay healthy until")
			r.makeDue("b")
			r.awaitBlocked("b", "probation", cause)
			r.expectUncordonedSoFar("b")
		})
	}
}

func TestABootInMidDrainIsJudgedBeforeTheNextNodeStarts(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents("--recovery-timeout=3s")
	r.runDaemon(2, 0)
	r.holdDrain("db", "a")
	r.beginTurn("a")
	r.makeDue("b")
	r.agent("a").PowerOff()
	r.daemonOn(lab.CrashLoop, "a")
	r.agent("a").PowerOn()
	r.awaitBlocked("b", "failed-nodes", "daemonset/default/cni")
	r.expectUncordonedSoFar("b")
	r.daemonOn(lab.Healthy, "a")
	r.awaitRebooted("a", "b")
}

func TestADaemonThatCrashesInTheDefaultSoakCostsOneNode(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c", "d").startAgents("--canary-soak="+settings.DefaultRules().CanarySoak.String(), "--concurrency=4")
	r.runDaemon(4, 0)
	r.makeDue("a", "b", "c", "d")
	r.awaitRebooted("a")
	r.awaitBlocked("b", "canary", "the canary a soaks")
	r.daemonOn(lab.CrashLoop, "a")
	r.awaitBlocked("b", "probation", "daemonset/default/cni")
	r.expectOrder("a")
}

func TestTheNextUpdateHasItsOwnCanaryAlthoughANodeIsStillDue(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c", "d").startAgents("--canary-soak=3s", "--concurrency=4", "--blocking-pod-selector=app=job")
	r.placePod("job", "d")
	r.makeDue("a", "b", "c", "d")
	r.awaitRebooted("a", "b", "c")
	for _, name := range []string{"a", "b", "c"} {
		r.agent(name).SetHabits(fleet.Habits{Reaction: fleet.StaysDown})
	}
	r.makeDue("a", "b", "c")
	r.awaitDown("a")
	r.never("another goes beside the canary", 2*time.Second, func() bool { return len(r.holders()) > 1 })
}

func TestATeamsOwnBrokenRolloutHaltsNothing(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c").startAgents("--workload-timeout=1s", "--recovery-timeout=2s")
	r.create(lab.OnePerNode("web", 2))
	r.awaitReady("web", 2)
	r.SteerImage("web:broken", lab.Behaviour{Fault: lab.CrashLoop})
	for _, name := range []string{"a", "b"} {
		r.makeDue(name)
		r.awaitRebooted(name)
	}
	patch := `[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"web:broken"}]`
	_, err := r.Client.AppsV1().Deployments("default").Patch(r.ctx, "web", types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
	r.must(err)
	r.eventually("a new pod crashes", func() bool { return len(r.pods("app=web")) == 3 })
	r.never("the roll is halted", 3*time.Second, func() bool { return strings.Contains(r.lockAnnotations()["noderota.io/lock"], `"fault"`) })
	r.makeDue("c")
	r.awaitRebooted("c")
}

func TestTheNextNodeWaitsForThePodsOfACustomController(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	// The garbage collector leaves an object alone whose owner's kind it cannot find.
	pods := lab.OnePerNode("shop", 2).Spec
	l.create(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop-6c54", OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: "shop", UID: "6c54", Controller: new(true)},
		}},
		Spec: appsv1.ReplicaSetSpec{Replicas: pods.Replicas, Selector: pods.Selector, Template: pods.Template},
	})
	l.awaitReady("shop", 2)
	l.addNode("c")
	l.SteerImage("shop:1", lab.Behaviour{Fault: lab.NeverStarts}, "c")
	r := l.startAgents()
	r.makeDue("a", "b")
	r.awaitBlocked("a", "recovery", "shop", "not ready again")
	r.expectUncordonedSoFar("b")
	r.SteerImage("shop:1", lab.Behaviour{}, "c")
	r.awaitRebooted("a", "b")
}

func TestNodesThatTheCloudDeletesWhileTheyAreDownGoOneAtATime(t *testing.T) {
	t.Parallel()
	names := []string{"a", "b", "c"}
	r := newLab(t, names...).startAgents()
	for _, agent := range r.fleet.Agents() {
		agent.SetHabits(fleet.Habits{Reaction: fleet.StaysDown})
	}
	r.makeDue(names...)
	for i, name := range names {
		r.awaitDown(name)
		r.deleteNode(name)
		r.expectUncordonedSoFar(names[i+1:]...)
		r.never("the slot is freed", time.Second, func() bool { return !slices.Equal(r.holders(), []string{name}) })
		registered := lab.NodeObject(name)
		registered.Status.NodeInfo.BootID, registered.Status.Conditions[0].Status = "", corev1.ConditionFalse
		r.create(registered)
		r.must(r.agent(name).RenewToken(r.ctx))
		r.agent(name).PowerOn()
		r.awaitRebooted(name)
	}
	if text := r.lockAnnotations()["noderota.io/lock"]; strings.Contains(text, `"lost"`) {
		t.Errorf("a node counts as lost: %s", text)
	}
}

func TestAPauseOutlivesItsLease(t *testing.T) {
	t.Parallel()
	for name, restarts := range map[string]bool{"while the agents run": false, "while they are all down": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newLab(t, "a", "b").startAgents()
			r.awaitLock()
			r.mustRun("pause", "--reason=an incident")
			r.makeDue("a")
			r.awaitBlocked("a", "pause", "an incident")
			r.eventually("a Node has a copy", func() bool {
				return node.NotesOf(r.getNode("a")).Safeguards+node.NotesOf(r.getNode("b")).Safeguards != ""
			})
			for _, agent := range r.fleet.Agents() {
				if restarts {
					agent.Kill()
				}
			}
			r.must(r.Client.CoordinationV1().Leases("kube-system").Delete(r.ctx, "noderota", metav1.DeleteOptions{}))
			for _, agent := range r.fleet.Agents() {
				agent.Start()
			}
			r.awaitLine("the Events", []string{"LockRestored: "}, func() string { return strings.Join(append(r.events("a"), r.events("b")...), "\n") })
			r.awaitStatus("an incident")
			r.expectUncordonedSoFar("a")
			r.mustRun("resume")
			r.awaitRebooted("a")
		})
	}
}

func TestAHaltOutlivesTheRestoreOfAnOlderLease(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents("--reboot-timeout=2s")
	r.awaitLock()
	leases := r.Client.CoordinationV1().Leases("kube-system")
	backup, err := leases.Get(r.ctx, "noderota", metav1.GetOptions{})
	r.must(err)
	r.loseNode("a")
	r.makeDue("b")
	r.awaitBlocked("b", "failed-nodes")
	r.eventuallyOK(func() error {
		current, err := leases.Get(r.ctx, "noderota", metav1.GetOptions{})
		if err == nil {
			current.Annotations, current.Labels = backup.Annotations, backup.Labels
			_, err = leases.Update(r.ctx, current, metav1.UpdateOptions{})
		}
		return err
	})
	r.awaitEvent("b", "LockRestored: ")
	r.eventually("a has its slot again", func() bool { return slices.Contains(r.holders(), "a") })
	r.expectUncordonedSoFar("b")
}

func TestAPauseFollowsItsPoolToANewName(t *testing.T) {
	t.Parallel()
	l := newLab(t, "other")
	l.addPool("db", 1)
	r := l.startUnderPolicy("pools: [{name: db, selector: pool=db}]", nil)
	r.mustRun("pause", "--pool=db", "--reason=a migration")
	r.applyPolicy("pools: [{name: databases, selector: pool=db}]")
	r.makeDue("db-1", "other")
	r.awaitRebooted("other")
	r.awaitBlocked("db-1", "pause", "a migration")
	r.expectUncordonedSoFar("db-1")
	r.mustRun("resume", "--pool=db")
	r.awaitRebooted("db-1")
}

func TestATurnKeepsItsPoolsDelayThroughAnInvalidPolicy(t *testing.T) {
	t.Parallel()
	const good = "pools: [{name: db, selector: pool=db, lock-release-delay: 1h}]"
	l := newLab(t)
	db := l.addPool("db", 2)
	r := l.startUnderPolicy(good, nil)
	r.loseNode(db[0])
	r.makeDue(db[1])
	r.applyPolicy("pools: [")
	r.agent(db[0]).PowerOn()
	r.awaitLog(db[0], "--lock-release-delay runs")
	r.applyPolicy(good)
	r.awaitBlocked(db[1], "lock", db[0])
	r.expectUncordonedSoFar(db[1])
}

func TestNoTurnStartsWhileKuredsPodsRunOnTheSameNodes(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	kured := lab.DaemonSet("kured")
	kured.Namespace = "kube-system"
	l.create(kured)
	l.awaitReady("kured", 2)
	r := l.startAgents()
	r.makeDue("a")
	r.awaitExplained("a", "kured-lock", "kube-system/kured")
	r.expectUncordonedSoFar("a")
	r.must(r.Client.AppsV1().DaemonSets("kube-system").Delete(r.ctx, "kured", metav1.DeleteOptions{}))
	r.awaitRebooted("a")
}

func (r *rota) awaitLifted(name string) {
	r.t.Helper()
	r.awaitEvent(name, "Uncordoned: ", "in case the recovery waits")
	if n := r.getNode(name); n.Spec.Unschedulable || !slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == node.RecoveringTaint }) {
		r.t.Fatalf("%s has the spec %+v", name, n.Spec)
	}
}

func TestOurMarksAreLiftedForADaemonAndPutBackIfThatIsInVain(t *testing.T) {
	t.Parallel()
	for name, helps := range map[string]bool{"it needs an uncordoned node": true, "it is broken": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newLab(t, "a", "b").startAgents("--recovery-timeout=12s")
			r.runDaemon(2, 0)
			r.loseNode("a")
			r.makeDue("b")
			r.daemonOn(lab.ProbeFails, "a")
			r.agent("a").PowerOn()
			r.awaitLifted("a")
			if helps {
				r.daemonOn(lab.Healthy, "a")
				r.awaitRebooted("a", "b")
				return
			}
			if r.awaitPhase("a", "failed"); !r.isCordoned("a") {
				t.Error("the failed node takes pods")
			}
		})
	}
}

func TestOurMarksAreLiftedForAHookWhoseServerCannotBeReached(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a")
	address, err := lab.ReserveAddress()
	l.must(err)
	file := filepath.Join(t.TempDir(), "smoke")
	l.must(os.WriteFile(file, []byte("http://"+address), 0o600))
	r := l.startAgents("--hook=after-boot=url-file:"+file, "--hook-timeout=30s", "--recovery-timeout=30s")
	r.makeDue("a")
	r.awaitLifted("a")
	listener, err := lab.Listen(address)
	r.must(err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	r.must(server.Listener.Close())
	server.Listener = listener
	server.Start()
	defer server.Close()
	r.awaitRebooted("a")
}

func TestANodeThatAnAutoscalerHasParkedDoesNotCount(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b", "c", "parked")
	l.stopNode("parked")
	r := l.installAgents(fleet.Options{})
	for _, name := range []string{"a", "b", "c"} {
		r.addAgent(name)
	}
	r.makeDue("a")
	r.awaitBlocked("a", "node-health", "parked")
	r.taint("parked", "node.cloudprovider.kubernetes.io/shutdown")
	r.awaitRebooted("a")
}

func TestACanaryThatBootedOnceMoreLetsTheRollGoOnAfterAWholeProbation(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents("--canary-soak=10s", "--probation=10s")
	r.makeDue("a")
	r.awaitRebooted("a")
	r.agent("a").PowerOff()
	r.agent("a").PowerOn()
	r.awaitStatus("booted again by itself")
	r.makeDue("b")
	r.awaitRebooted("b")
}

func TestANodeThatComesBackWithoutItsGPUsHaltsTheRoll(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	l.patchNodeStatus("a", `{"capacity":{"nvidia.com/gpu":"1"},"allocatable":{"nvidia.com/gpu":"1"}}`)
	r := l.startAgents("--recovery-timeout=3s")
	r.loseNode("a")
	r.makeDue("b")
	l.patchNodeStatus("a", `{"capacity":{"nvidia.com/gpu":"0"},"allocatable":{"nvidia.com/gpu":"0"}}`)
	r.agent("a").PowerOn()
	r.awaitBlocked("b", "failed-nodes", "no devices of nvidia.com")
	l.patchNodeStatus("a", `{"capacity":{"nvidia.com/gpu":"1"},"allocatable":{"nvidia.com/gpu":"1"}}`)
	r.awaitRebooted("b")
}

func TestASurgedReplicaThatCrashesOnTheCanaryHaltsTheRoll(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	l.deployOn("b", lab.Deployment("web", 1))
	l.SteerImage("web:1", lab.Behaviour{Fault: lab.CrashLoop}, "a")
	r := l.startAgents("--workload-timeout=1s", "--surge-timeout=12s")
	r.makeDue("a")
	r.awaitRebooted("a")
	r.makeDue("b")
	r.awaitRolledBack("b")
	r.awaitStatus("node a", "deployment/default/web lacks ready pods", "its replacement failed")
}
