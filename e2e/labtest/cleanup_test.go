package labtest

import (
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/drain/surge"
)

func TestCleanupRestoresNodesButWaitsForOneThatMayGoDown(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c").startAgents("--concurrency=2", "--prefer-no-schedule-taint=waiting", "--pre-reboot-node-labels=db=leaving")
	found := r.getNode("b")
	r.agent("a").SetHabits(fleet.Habits{Reaction: fleet.Ignores})
	r.holdDrain("db", "b")
	r.makeDue("a", "b", "c")
	r.eventually("a is asked to reboot", func() bool { return r.agent("a").Asks() > 0 })
	r.awaitPhase("b", "draining")
	r.eventually("c has its taint", func() bool { return len(r.getNode("c").Spec.Taints) > 0 })
	for _, name := range []string{"a", "b", "c"} {
		r.agent(name).Kill()
	}

	run := r.runCLI("cleanup", "--timeout=5s")
	if run.code != 3 || !strings.Contains(run.output(), "node a was asked to reboot") || !r.isCordoned("a") {
		t.Errorf("exit code %d, a cordoned %v:\n%s", run.code, r.isCordoned("a"), run.output())
	}
	if b, c := r.getNode("b"), r.getNode("c"); node.Differs(found, b) || len(c.Spec.Taints) > 0 || c.Annotations[node.TurnAnnotation] != "" {
		t.Errorf("b and c are not as they were:\n%+v\n%+v", b, c)
	}

	r.Node("a").Reboot()
	if run = r.runCLI("cleanup"); run.code != 0 || r.isCordoned("a") || r.getNode("a").Annotations[node.TurnAnnotation] != "" {
		t.Errorf("exit code %d, a is %+v:\n%s", run.code, r.getNode("a"), run.output())
	}
	if _, err := r.Client.CoordinationV1().Leases("kube-system").Get(r.ctx, "noderota", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the Lease is still there (%v)", err)
	}
}

func TestCleanupUndoesASurgeOutsideAnyTurn(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a")
	l.drainDeploy(lab.Deployment("web", 1))
	_, err := surge.Advance(l.ctx, l.Client, &l.pods("app=web")[0], surge.Options{Now: time.Now()})
	l.must(err)
	l.awaitReady("web", 2)

	if run := l.runCLI("cleanup"); run.code != 0 {
		t.Errorf("exit code %d:\n%s", run.code, run.output())
	}
	l.eventually("one pod is left, and it is not released", func() bool {
		return len(l.pods("app=web")) == 1 && len(l.pods(surge.ReleasedLabel)) == 0
	})
}
