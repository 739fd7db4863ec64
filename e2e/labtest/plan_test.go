package labtest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/internal/cli/plan"
	"github.com/noderota/noderota/internal/cluster/nodeapi"
	"github.com/noderota/noderota/internal/state/lock"
	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/turn"
)

// planExpect waits, since the controllers' counts lag, until the plan has exactly these lines in any order.
func (l *testLab) planExpect(code int, want []string, args ...string) {
	l.t.Helper()
	slices.Sort(want)
	l.eventuallyOK(func() error {
		run := l.runCLI(append([]string{"plan", "-o", "json"}, args...)...)
		var made plan.Plan
		if err := json.Unmarshal([]byte(run.stdout.String()), &made); err != nil {
			l.t.Fatalf("%v: %s", err, run.output())
		}
		apps := map[string]string{}
		for _, pod := range l.pods("") {
			apps["default/"+pod.Name] = pod.Labels["app"]
		}
		var got []string
		for _, n := range made.Nodes {
			for _, finding := range n.Findings {
				subject := finding.Subject
				if app, isPod := apps[subject]; isPod {
					subject = app
				}
				got = append(got, fmt.Sprintf("%s %s %s %s", n.Name, finding.Severity, finding.Kind, subject))
			}
		}
		if slices.Sort(got); run.code != code || !slices.Equal(got, want) {
			time.Sleep(time.Second)
			return fmt.Errorf("exit code %d, want %d\n got %q\nwant %q", run.code, code, got, want)
		}
		return nil
	})
}

func TestPlanNamesWhatWouldBlockEachNode(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.retireAddGroup("old", 1)
	cache := lab.Deployment("cache", 1)
	cache.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	l.drainDeploy(lab.Deployment("strict", 1), lab.Deployment("twice", 1), lab.Deployment("dns", 1), lab.Deployment("roomy", 2), cache)
	l.create(lab.DaemonSet("logs"), lab.Pod("bare", "old-1"))
	l.retireAddGroup("new", 1)
	again, bare := lab.PDB("twice", 0), lab.PDB("bare", 0)
	again.Name = "again"
	bare.Spec.MinAvailable, bare.Spec.MaxUnavailable = nil, new(intstr.FromInt32(1))
	l.create(lab.PDB("strict", 1), lab.PDB("twice", 0), again, lab.PDB("roomy", 1), bare)
	link, kubeconfig := l.newLink()
	args := []string{"--kubeconfig", kubeconfig, "-l", "group=old", "--quorum=deploy/default/dns", "--surge=false"}
	always := []string{"old-1 blocks two-budgets twice", "old-1 blocks budget bare", "old-1 warns local-data cache"}

	l.planExpect(1, slices.Concat(always, []string{
		"old-1 blocks budget strict", "old-1 blocks quorum deployment/default/dns", "old-1 warns no-controller bare",
		"old-1 warns last-replica deployment/default/dns", "old-1 warns last-replica deployment/default/cache",
	}), args...)
	l.planExpect(1, slices.Concat(always, []string{
		"old-1 blocks budget strict", "old-1 blocks no-controller bare", "old-1 warns surge dns", "old-1 warns last-replica deployment/default/cache",
	}), append(args, "--retire")...)
	text := l.runCLI(append([]string{"plan"}, args...)...)
	if !drainSaysAll(text.output(), "1. old-1 cannot be drained, 7 pods to move", "PDB default/strict, which can never allow an eviction: it needs 1 of 1 pods") {
		t.Errorf("printed:\n%s", text.output())
	}
	l.expectOnlyReads(link)

	l.drainDeletePDB("again")
	l.drainDeletePDB("bare")
	l.planExpect(0, []string{
		"old-1 warns no-controller bare", "old-1 warns local-data cache",
		"old-1 warns surge strict", "old-1 warns surge twice", "old-1 warns surge dns", "old-1 warns surge cache",
	}, append(args, "--surge")...)
	l.runCLI("drain", "--force", "-l", "group=old", "--quorum=deploy/default/dns", "--surge").retireExpect(0)
}

func TestPlanListsTheWaitingNodesInTheQueuesOrder(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b", "c", "idle")
	if run := l.runCLI("plan"); run.code != 0 || !drainSaysAll(run.output(), "No node waits") {
		t.Errorf("with no node waiting: %d, %s", run.code, run.output())
	}
	l.runCLI("plan", "-l", "group=typo").retireExpect(2, "no node matches")
	for name, waited := range map[string]time.Duration{"a": time.Minute, "b": time.Hour, "c": 2 * time.Hour} {
		l.must(nodeapi.Update(l.ctx, l.Client.CoreV1().Nodes(), name, func(n *corev1.Node) error {
			if name == "c" {
				metav1.SetMetaDataLabel(&n.ObjectMeta, node.ExcludeLabel, "true")
			}
			return node.Apply(n, func(d *node.Draft) {
				d.Record = turn.Record{Phase: turn.Waiting, Queue: turn.NewQueue(time.Now().Add(-waited))}
			})
		}))
	}
	l.must(l.retireLock().Update(l.ctx, func(s *lock.State) error {
		s.Pauses = []lock.Pause{{Reason: "sale", Since: time.Now()}}
		return nil
	}))

	run := l.runCLI("plan")

	if run.code != 0 || !drainSaysAll(run.output(), "waits   the roll is paused: sale", "1. b can", "2. a can", "3. c can", "noderota.io/exclude") {
		t.Errorf("exit code %d:\n%s", run.code, run.output())
	}
}

func TestPlanShowsTheControlPlaneAndTopologyGatesThatHoldTheAgents(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	const role = "node-role.kubernetes.io/control-plane"
	l.addNode("control-1", role, "", "zone", "east")
	l.addNode("control-2", role, "", "zone", "east")
	l.addNode("east", "zone", "east")
	l.addNode("west", "zone", "west")
	r := l.startAgents("--concurrency=2", "--topology-key=zone", "--max-unready-nodes=1")
	r.stopNode("control-2")
	r.holdDrain("db", "east")
	r.makeDue("east")
	r.awaitPhase("east", "draining")

	r.planExpect(0, []string{"control-1 waits control-plane control-2", "west waits topology east"}, "control-1", "west")

	r.makeDue("control-1")
	r.awaitBlocked("control-1", "control-plane")
	r.makeDue("west")
	r.awaitBlocked("west", "topology")
}

func TestPlanAllGivesEachFindingItsOwnerAndFixBeforeAndAfterTheInstall(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	l.expectCLI(0, "plan --all", "1. a can be drained", "2. b can be drained")
	l.expectCLI(2, "plan --all a", "--all")
	l.drainDeploy(lab.OnePerNode("crashing", 2), lab.OnePerNode("pair", 2))
	l.deployOn("a", sized(lab.Deployment("large", 1), 10), lab.Deployment("lone", 1))
	l.deployOn("b", sized(lab.Deployment("filler", 1), 10))
	l.tieDatabaseTo("a")
	l.startJob("job", "a", karpentersWish)
	l.create(lab.PDB("crashing", 1))
	l.SteerImage("crashing:1", lab.Behaviour{Fault: lab.CrashLoop}, "b")
	l.SteerImage("pair:1", lab.Behaviour{Fault: lab.PullFails}, "b")

	l.eventuallyOK(func() error {
		run := l.runCLI("plan", "--all")
		for _, want := range []string{
			`blocks .*PDB default/crashing.*exited with code 1.*\n +owner: deployment/default/crashing; fix: \w`,
			`waits +deployment/default/pair has its last ready pod here.*cannot pull.*\n +owner: deployment/default/pair; fix: \w`,
			`waits +pod default/job-.* asks to be left alone.*\n +owner: job.batch/default/job; fix: \w`,
			`warns +pod default/large-.* too little cpu.*\n +owner: deployment/default/large; fix: \w`,
			`warns +pod default/db-0 .* its volume cannot attach.*\n +owner: statefulset/default/db; fix: \w`,
			`warns +statefulset/default/db has no ready pod on another node`,
		} {
			if run.code != 1 || !regexp.MustCompile(want).MatchString(run.output()) || strings.Contains(run.output(), "default/lone") {
				return fmt.Errorf("exit code %d; want %q and nothing about the surged pod in:\n%s", run.code, want, run.output())
			}
		}
		return nil
	})

	l.drainDeletePDB("crashing")
	r := l.installAgents(fleet.Options{})
	r.addAgent("a")
	r.awaitLock()
	l.expectCLI(1, "plan --all", "a can be drained", "b cannot be drained", "no agent has checked it")
}
