package labtest

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/e2e/lab/release"
	"github.com/noderota/noderota/e2e/referee"
)

var built struct {
	sync.Once
	release *release.Release
	err     error
}

// lastRelease builds it once for all tests. Call it before newLab, so that no lab is held meanwhile.
func lastRelease(t *testing.T) *release.Release {
	t.Helper()
	built.Do(func() { built.release, built.err = release.Build(context.Background()) })
	if built.err != nil {
		t.Fatal(built.err)
	}
	return built.release
}

// installRelease gives all agents the rights, the admission policy and the arguments of the release's manifest.
func (l *testLab) installRelease(old *release.Release, args ...string) *rota {
	l.t.Helper()
	return l.installAgents(fleet.Options{Manifest: old.Path("deploy/noderota.yaml"), Args: args})
}

// addAgentOf starts the agent of a release, or with nil that of the current code.
func (r *rota) addAgentOf(version *release.Release, node string, args ...string) {
	r.t.Helper()
	agent, err := r.fleet.Prepare(r.ctx, node, args...)
	r.must(err)
	agent.UseRelease(version)
	agent.Start()
}

func (r *rota) awaitLock() {
	r.t.Helper()
	r.eventually("the agents have made their lock", func() bool { return r.lockAnnotations()["noderota.io/settings"] != "" })
}

// markingArgs make a turn change the Node in ways that the referee expects to see undone.
var markingArgs = []string{"--prefer-no-schedule-taint=example.com/due", "--annotate-nodes", "--pre-reboot-node-labels=db=leaving"}

func TestCompatRollWithHalfTheAgentsOld(t *testing.T) {
	t.Parallel()
	old := lastRelease(t)
	r := newLab(t, "old-1", "new-1", "old-2", "new-2").installRelease(old, markingArgs...)
	for _, n := range []string{"1", "2"} {
		r.addAgentOf(old, "old-"+n)
		r.addAgent("new-" + n)
	}
	r.create(lab.Deployment("web", 4), lab.PDB("web", 3), lab.DaemonSet("logs"))
	web := r.countReady("web", 4)
	// The lock passes from old to new, from new to new, and from new to old.
	order := []string{"old-2", "new-2", "new-1", "old-1"}
	release := r.holdDrain("db", order[0])
	r.makeDue(order...)
	release()
	r.awaitRebooted(order...)
	r.expectOrder(order...)
	r.expectAlwaysReady(web, 3)
	if len(r.logged("old-1", "released=true")) == 0 || len(r.logged("new-1", "released=true")) > 0 {
		t.Error("the agents were not of the versions that their names say")
	}
}

// stopWritesIn keeps a node in a phase that would pass at once, until Intercept(nil).
func (r *rota) stopWritesIn(node, phase string) {
	r.agent(node).Intercept(func(request lab.Request) int {
		if request.Method == http.MethodGet {
			return 0
		}
		now, err := r.Client.CoreV1().Nodes().Get(r.ctx, node, metav1.GetOptions{})
		if err != nil || referee.TurnOf(now).Phase == phase {
			return http.StatusServiceUnavailable
		}
		return 0
	})
}

// In each case the old agent of node a begins a turn and the new one ends it, while the old agent of b waits behind it.
func TestCompatUpgradeInEachPhase(t *testing.T) {
	t.Parallel()
	passing := func(phase string) func(*rota) func() {
		return func(r *rota) func() {
			r.stopWritesIn("a", phase)
			r.makeDue("a")
			return func() { r.agent("a").Intercept(nil) }
		}
	}
	slowToGoDown := func(r *rota) func() {
		a := r.agent("a")
		a.SetHabits(fleet.Habits{Reaction: fleet.Ignores})
		r.makeDue("a")
		r.eventually("a notes its reboot command", func() bool {
			return strings.Contains(r.getNode("a").Annotations["noderota.io/turn"], `"asked":true`) || r.turn("a").Phase == "failed"
		})
		return func() { a.PowerOff(); a.PowerOn() }
	}
	for name, c := range map[string]struct {
		phase string
		args  []string
		// reach brings a into the phase, where it stays until goOn is called.
		reach      func(*rota) (goOn func())
		rolledBack bool
	}{
		"waiting": {phase: "waiting", reach: func(r *rota) func() {
			r.awaitLock()
			r.expectCLI(0, "pause --reason upgrade")
			r.makeDue("a")
			return func() { r.expectCLI(0, "resume") }
		}},
		"cordoning": {phase: "cordoning", reach: passing("cordoning")},
		"draining": {phase: "draining", reach: func(r *rota) func() {
			defer r.makeDue("a")
			return r.holdDrain("db", "a")
		}},
		"rebooting, host still up": {phase: "rebooting", reach: slowToGoDown},
		"rebooting, host down": {phase: "rebooting", reach: func(r *rota) func() {
			r.loseNode("a")
			return r.agent("a").PowerOn
		}},
		"recovering": {phase: "recovering", reach: passing("recovering")},
		"rolling-back": {phase: "rolling-back", rolledBack: true, reach: func(r *rota) func() {
			r.holdDrain("db", "a")
			goOn := passing("rolling-back")(r)
			r.awaitPhase("a", "draining")
			r.agent("a").SetDue(false)
			return goOn
		}},
		"failed": {phase: "failed", args: []string{"--reboot-timeout=3s"}, reach: slowToGoDown},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old := lastRelease(t)
			r := newLab(t, "a", "b").installRelease(old, markingArgs...)
			r.addAgentOf(old, "a", c.args...)
			r.addAgentOf(old, "b")
			r.create(lab.DaemonSet("logs"))
			r.awaitReady("logs", 2)
			goOn := c.reach(r)
			r.awaitPhase("a", c.phase)
			r.makeDue("b")

			r.agent("a").Upgrade()

			if r.Node("a").IsUp() {
				r.awaitMetric("a", "noderota_state{", `state="`+c.phase+`"`, "} 1\n")
			}
			r.expectUncordonedSoFar("b")
			if phase := r.turn("a").Phase; phase != c.phase {
				t.Fatalf("the upgrade moved a to %s", phase)
			}
			goOn()
			r.awaitRebooted("b")
			r.awaitPhase("a", "idle")
			want := 1
			if c.rolledBack {
				want = 0
			}
			if asks, reboots := r.agent("a").Asks(), r.Node("a").Reboots(); asks != want || reboots != want || r.isCordoned("a") {
				t.Errorf("a had %d reboot commands and %d reboots, not %d, or is still cordoned", asks, reboots, want)
			}
			for _, node := range r.history() {
				if node.Name == "a" && referee.TurnOf(node).Phase == "rolling-back" && !c.rolledBack {
					t.Fatal("the turn was rolled back and begun again")
				}
			}
			if order := r.fleet.Order(); len(order) > 1 {
				r.expectOrder("a", "b")
			}
		})
	}
}

func TestCompatNewAgentsNeedOnlyTheReleasedRights(t *testing.T) {
	t.Parallel()
	old := lastRelease(t)
	r := newLab(t, "a", "b").installRelease(old, append([]string{"--surge", "--quorum=statefulset/default/db=1"}, markingArgs...)...)
	r.addAgents()
	db := lab.StatefulSet("db", 2)
	db.Spec.Template = lab.OnePerNode("db", 2).Spec.Template
	r.create(lab.Deployment("lone", 1), lab.PDB("lone", 1), db, lab.DaemonSet("logs"), lab.Pod("stray", "a"))
	lone := r.countReady("lone", 1)
	r.awaitReady("db", 2)
	r.awaitRebooted(r.makeAllDue()...)
	r.expectAlwaysReady(lone, 1)
	r.awaitEvent("a", "TurnFinished: ")
	for _, request := range r.fleet.Requests() {
		// An agent may try a read that it can do without.
		if request.Code == http.StatusForbidden && request.Method != http.MethodGet {
			t.Errorf("%s was forbidden", request)
		}
	}
}

// metricNames reads the names of the metrics out of a source file of the release.
func (l *testLab) metricNames(file string) (names []string) {
	l.t.Helper()
	source, err := os.ReadFile(file)
	l.must(err)
	for _, match := range regexp.MustCompile(`"((?:noderota|kured)_\w+)"`).FindAllStringSubmatch(string(source), -1) {
		names = append(names, match[1])
	}
	if len(names) == 0 {
		l.t.Fatalf("%s names no metric", file)
	}
	return names
}

// series lists what an agent serves, as a name and one label each, so that later labels are no difference.
func (r *rota) series(node string) (series []string) {
	_, body := r.fetch(node, "/metrics")
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (?:noderota|kured)_.*|^((?:noderota|kured)_\w+)\{(.*)\}`).FindAllStringSubmatch(body, -1) {
		if match[1] == "" {
			series = append(series, match[0])
			continue
		}
		for label := range strings.SplitSeq(strings.Replace(match[2], `node="`+node+`"`, "node", 1), ",") {
			series = append(series, match[1]+" "+label)
		}
	}
	return series
}

func missingFrom(have, want []string) []string {
	return slices.DeleteFunc(slices.Clone(want), func(item string) bool { return slices.Contains(have, item) })
}

func TestCompatAgentServesEveryReleasedMetric(t *testing.T) {
	t.Parallel()
	old := lastRelease(t)
	r := newLab(t, "old", "new", "lost").installRelease(old)
	r.addAgentOf(old, "old")
	r.addAgent("new")
	r.addAgent("lost", "--lock-ttl=2s")
	// Both have had a turn, and now wait for another during a pause, behind a failed node.
	r.makeDue("old", "new")
	r.awaitRebooted("old", "new")
	r.loseNode("lost")
	r.makeDue("old", "new")
	r.awaitMetric("old", "noderota_failed_node{")
	r.expectCLI(0, "pause --reason incident")
	names := r.metricNames(old.Path("internal/report/metrics.go"))
	r.eventuallyOK(func() error {
		released := r.series("old")
		for _, name := range names {
			if len(linesWithAll(strings.Join(released, "\n"), []string{"# TYPE " + name + " "})) == 0 {
				return fmt.Errorf("this state does not make the release serve %s", name)
			}
		}
		if missing := missingFrom(r.series("new"), released); len(missing) > 0 {
			return fmt.Errorf("the new agent does not serve %q", missing)
		}
		return nil
	})
}

func TestCompatWebhookServesEveryReleasedMetric(t *testing.T) {
	t.Parallel()
	old := lastRelease(t)
	w := newLab(t, "a").newWebhookRig(time.Second)
	replica := w.startReplicas(1)[0]
	w.create(lab.Pod("plain", "a"))
	w.drainPod(&w.awaitReady("plain", 1)[0])
	served := replica.get("/metrics")
	for _, name := range w.metricNames(old.Path("internal/gracefuldrain/metrics.go")) {
		if !strings.Contains(served, "# TYPE "+name+" ") {
			t.Errorf("%s is not served", name)
		}
	}
}
