package labtest

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/state/lock"
)

func (r *rota) leaseEvents(node string) (events int) {
	for _, request := range r.agent(node).Requests() {
		if strings.HasSuffix(request.Path, "/leases") {
			events += request.Events
		}
	}
	return events
}

func TestInALargeClusterADeadHolderIsReportedThoughNoNodeWaits(t *testing.T) {
	t.Parallel()
	r, bystanders := startLargeFleet(t, "--lock-ttl=6s")
	dead, idle, next := bystanders[0], bystanders[1], bystanders[2]
	r.loseNode(dead)
	r.awaitEvent(dead, "NodeFailed: ")
	r.awaitMetric(idle, `failed_node="`+dead+`"`, "} 1\n")
	r.makeDue(next)
	r.awaitBlocked(next, "failed-nodes", dead)
	r.agent(dead).PowerOn()
	r.awaitRebooted(dead, next)
	r.awaitMetric(idle, "noderota_roll_halted", "} 0\n")
}

func TestInALargeClusterTheRollOutlivesItsLease(t *testing.T) {
	t.Parallel()
	r, bystanders := startLargeFleet(t)
	release := r.holdDrain("app", bystanders[0])
	r.makeDue(bystanders[0])
	r.awaitBlocked(bystanders[0], "drain", "app")
	r.makeDue(bystanders[1:4]...)
	r.awaitPhase(bystanders[3], "waiting")
	r.awaitSilence()
	r.must(r.Client.CoordinationV1().Leases("kube-system").Delete(r.ctx, "noderota", metav1.DeleteOptions{}))
	release()
	r.awaitRebooted(bystanders[:4]...)
}

func startLargeFleet(t *testing.T, args ...string) (*rota, []string) {
	t.Helper()
	l := newLab(t)
	nodes := l.addPool("web", 16)
	return l.startAgents(args...), nodes
}

// staff waits for a coordinator with all its standbys, and names them.
func (r *rota) staff() []string {
	r.t.Helper()
	var state lock.State
	r.eventually("the lock has a coordinator and standbys", func() bool {
		state = r.lockState()
		return state.Coordinator.Node != "" && state.Coordinator.Start == "" && len(state.Standbys) == 3
	})
	return append(state.Standbys, state.Coordinator.Node)
}

func TestBystandersHearOfAPauseButOfFewTurns(t *testing.T) {
	t.Parallel()
	r, nodes := startLargeFleet(t)
	due := nodes[:6]
	r.mustRun("pause", "--reason=test")
	for _, name := range due {
		r.makeDue(name)
	}
	r.awaitMetric(nodes[6], "noderota_paused_since_timestamp_seconds{")
	r.mustRun("resume")
	r.awaitRebooted(due[0])
	staff := r.staff()
	idle := slices.DeleteFunc(slices.Clone(nodes[6:]), func(name string) bool { return slices.Contains(staff, name) })[0]
	before, beforeStandby := r.leaseEvents(idle), r.leaseEvents(staff[0])
	r.awaitRebooted(due...)
	r.expectOrder(due...)
	if heard, all := r.leaseEvents(idle)-before, r.leaseEvents(staff[0])-beforeStandby; heard > all/4 {
		t.Errorf("an idle agent heard of %d changes of the lock, and a standby of %d", heard, all)
	}
	if _, metrics := r.fetch(idle, "/metrics"); strings.Contains(metrics, "noderota_paused_since_timestamp_seconds{") {
		t.Error("it still reports the pause")
	}
}

func TestADeadHolderIsReportedThoughTheCoordinatorAndAllStandbysDiedBeforeIt(t *testing.T) {
	t.Parallel()
	r, nodes := startLargeFleet(t, "--lock-ttl=6s")
	dead := nodes[0]
	r.holdDrain("app", dead)
	r.makeDue(dead)
	r.awaitBlocked(dead, "drain", "app")
	staff := r.staff()
	for _, name := range append(staff, dead) {
		r.agent(name).Kill()
	}
	// An idle agent would notice within minutes; one that starts looks at the timestamps.
	r.must(lease.Client{API: r.Client, Where: lease.Location{Namespace: "kube-system", Name: "noderota"}, Clock: clock.RealClock{}}.Update(r.ctx, func(s *lock.State) error {
		s.Coordinator.Renewed, s.Coordinator.Start = s.Coordinator.Renewed.Add(-time.Hour), lock.Named
		return nil
	}))
	r.agent(slices.DeleteFunc(slices.Clone(nodes[1:]), func(name string) bool { return slices.Contains(staff, name) })[0]).Restart()
	r.awaitEvent(dead, "NodeFailed: ")
}

func TestNodesThatShareAPDBAreNeverCordonedTogether(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b", "c", "d")
	for app, nodes := range map[string][]string{"east": {"a", "b"}, "west": {"c", "d"}} {
		for _, name := range nodes {
			l.patchNode(name, `{"metadata":{"labels":{"side":"`+app+`"}}}`)
		}
		replicas := lab.OnePerNode(app, 2)
		replicas.Spec.Template.Spec.NodeSelector = map[string]string{"side": app}
		l.create(replicas, lab.PDB(app, 1))
		l.awaitReady(app, 2)
	}
	r := l.startAgents("--concurrency=2")
	r.mustRun("pause", "--reason=test")
	r.makeDue("a", "b", "c", "d")
	r.awaitStatus("Queue:", "a, c, b, d")
	r.mustRun("resume")
	r.awaitRebooted("a", "b", "c", "d")
	if together := r.cordonedTogether(); !slices.Contains(together, "a c") || slices.Contains(together, "a b") || slices.Contains(together, "c d") {
		t.Errorf("cordoned together were %q", together)
	}
}

func TestALoadBalancerServiceWithNoAddressDelaysNoTurn(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	service := lab.Service("web")
	service.Spec.Type, service.Spec.LoadBalancerClass = corev1.ServiceTypeLoadBalancer, new("example.com/none")
	l.create(service)
	r := l.startAgents("--load-balancer-delay=1h", "--load-balancer-return=1h")
	r.awaitRebooted(r.makeAllDue()...)
}

func TestNodeConditionsAreWrittenAgainAfterAnError(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a")
	r := l.installAgents(fleet.Options{Manifest: l.chartManifest("configuration: {nodeConditions: true}")})
	r.addAgents()
	var once sync.Once
	r.agent("a").Intercept(func(request lab.Request) (code int) {
		if strings.HasSuffix(request.Path, "/status") {
			once.Do(func() { code = http.StatusBadRequest })
		}
		return code
	})
	r.mustRun("pause", "--reason=test")
	r.makeDue("a")
	r.eventually("the condition is there", func() bool { return len(r.getNode("a").Status.Conditions) == 2 })
}

func TestANodeWhosePDBAllowsNothingGoesAfterTheOthers(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c").startAgents()
	r.holdDrain("db", "a")
	r.mustRun("pause", "--reason=test")
	r.makeDue("a", "b", "c")
	r.awaitStatus("Queue:", "b, c, a")
	r.mustRun("resume")
	r.awaitBlocked("a", "drain", "db")
	r.expectOrder("b", "c")
}

func TestAnAgentThatMayNotReadWhatItNeedsHoldsUpNoOtherAndTriesAgain(t *testing.T) {
	t.Parallel()
	for path, named := range map[string]string{"services": "the LoadBalancer Services", "nodes": "the nodes for the coordinator a"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			r := newLab(t, "a", "b").startAgents()
			r.agent("a").Intercept(func(request lab.Request) int {
				return map[bool]int{true: http.StatusForbidden}[request.Path == "/api/v1/"+path && !request.Query.Has("fieldSelector")]
			})
			r.makeDue("a")
			r.awaitStatus("cannot read " + named)
			r.expectUncordonedSoFar("a")
			r.makeDue("b")
			r.awaitRebooted("b")
			r.agent("a").Intercept(nil)
			r.awaitRebooted("a")
		})
	}
}

func TestASentinelThatGivesNoAnswerStopsNoOtherSource(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a").startAgents("--reboot-on-condition=KernelDeadlock")
	r.mustRun("pause", "--reason=test")
	r.makeDue("a")
	r.agent("a").SetHabits(fleet.Habits{SentinelError: errors.New("it hangs")})
	r.agent("a").Restart()
	r.awaitBlocked("a", "sentinel", "it hangs")
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"KernelDeadlock","status":"True","lastHeartbeatTime":%q}]}}`, time.Now().Format(time.RFC3339))
	_, err := r.Client.CoreV1().Nodes().Patch(r.ctx, "a", types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	r.must(err)
	r.mustRun("resume")
	r.awaitLog("a", "history entry", "outcome=rebooted")
	if past := r.runCLI("history").output(); strings.Count(past, "KernelDeadlock") != 1 {
		t.Errorf("the reason is not there once:\n%s", past)
	}
}
