package labtest

import (
	"testing"

	"github.com/noderota/noderota/e2e/lab"
)

func TestRetireWaitsForARunningTurnBarsNewOnesAndTakesTheAgentsQuorum(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.retireAddGroup("old", 2)
	l.create(lab.Pod("plain", "old-2"))
	l.setCordon("old-1", true)
	l.drainDeploy(lab.Deployment("dns", 1))
	l.setCordon("old-1", false)
	l.retireAddGroup("new", 1)
	l.SteerImage("dns:1", lab.Behaviour{Fault: lab.NeverStarts}, "new-1")
	history := l.drainRecord("dns")
	r := l.startAgents("--quorum=deployment/default/dns")
	release := r.holdDrain("db", "old-1")
	r.makeDue("old-1")
	r.awaitPhase("old-1", "draining")
	r.makeDue("old-2")

	run := l.startCLI("drain", "-l", "group=old")
	run.awaitOutput("waiting for the turn of old-1 (draining) to end")
	r.awaitBlocked("old-2", "excluded", "being retired")
	l.awaitReady("plain", 1)
	release()
	run.awaitOutput("node old-1: drained", "a replacement is ready on another node")

	r.makeDue("new-1")
	r.awaitBlocked("new-1", "lock", "old-2")
	l.patchNode("new-1", `{"metadata":{"labels":{"noderota.io/exclude":"true"}}}`)
	r.awaitBlocked("new-1", "excluded")
	l.SteerImage("dns:1", lab.Behaviour{})
	run.retireExpect(0)

	l.retireExpectDrained("old-1", "old-2")
	if first, second := l.Node("old-1").Reboots(), l.Node("old-2").Reboots(); first != 1 || second != 0 || history.lowest() != 1 {
		t.Errorf("reboots: %d and %d; ready pods fell to %d", first, second, history.lowest())
	}
}

func TestKilledRetireHaltsNoRoll(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.retireAddGroup("old", 1)
	l.retireAddGroup("new", 1)
	l.retireBlock("db", "old-1")
	r := l.startAgents()
	link, kubeconfig := l.newLink()
	run := l.startCLI("drain", "--kubeconfig", kubeconfig, "-l", "group=old", "--place-ttl=5s")
	run.awaitOutput("budget default/db")
	r.makeDue("new-1")
	r.awaitBlocked("new-1", "lock", "old-1")

	link.Cut()
	run.interrupt()
	run.wait()

	r.awaitRebooted("new-1")
	if failures := linesWithAll(r.log.String(), []string{"failed"}); len(failures) > 0 || len(r.holders()) > 0 {
		t.Errorf("holders: %v; the agents said: %q", r.holders(), failures)
	}
}
