package labtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/internal/cli/report"
	"github.com/noderota/noderota/internal/state/node"
)

// awaitStates waits until report, with these flags, gives this exit code and these NODE:STATE words.
func (l *testLab) awaitStates(code int, flags, want string) (evidence report.Report) {
	l.t.Helper()
	l.eventuallyOK(func() error {
		run := l.runCLI(strings.Fields("report -o json " + flags)...)
		evidence = report.Report{}
		l.must(json.Unmarshal([]byte(run.stdout.String()), &evidence))
		var got []string
		for _, n := range evidence.Nodes {
			got = append(got, n.Name+":"+string(n.State))
		}
		if run.code != code || strings.Join(got, " ") != want {
			return fmt.Errorf("exit code %d and %v, want %d and %s", run.code, got, code, want)
		}
		return nil
	})
	return evidence
}

// asAuditor gives the flag for a user who may read Nodes and the Lease, and nothing else.
func (l *testLab) asAuditor() string {
	link, kubeconfig := l.newLink()
	link.Intercept(func(request lab.Request) int {
		if strings.Contains(request.Path, "/nodes") || strings.Contains(request.Path, "/leases") {
			return 0
		}
		return http.StatusForbidden
	})
	return "--kubeconfig " + kubeconfig
}

func TestANodeWithoutAnAgentIsUnknownToAnAuditorUnlessItIsExcluded(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b", "c")
	l.awaitStates(4, "", "a:unknown b:unknown c:unknown")
	r, auditor := l.installAgents(fleet.Options{Args: []string{"--daemonset=kube-system/noderota"}}), l.asAuditor()
	r.addAgent("a")
	r.addAgent("b")
	r.awaitStates(4, auditor, "a:current b:current c:unknown")
	r.awaitStatus("c", "no agent has checked it")

	r.patchNode("c", `{"metadata":{"labels":{"noderota.io/exclude":"true"}}}`)
	r.awaitStates(0, auditor, "a:current b:current c:excluded")
	r.setKernel("a", "6.1.0-31-amd64")
	r.setKernel("b", "6.1.0-31-amd64")
	r.setKernel("c", "6.1.0-9-amd64")
	r.awaitStates(4, auditor+" --kernel-below 6.1.0-31", "a:current b:current c:old-kernel")

	r.agent("b").PowerOff()
	r.Node("b").Start()
	r.eventually("b is Ready on a new boot", func() bool {
		return node.StampOf(r.getNode("b")).Boot != r.getNode("b").Status.NodeInfo.BootID && lab.IsNodeReady(r.getNode("b"))
	})
	r.awaitStates(4, auditor, "a:current b:unknown c:excluded")
	r.agent("b").Start()
	r.awaitStates(0, "", "a:current b:current c:excluded")

	r.deleteDaemonSet()
	r.awaitStates(4, "", "a:unknown b:unknown c:excluded")
}

func TestADryRunAndABlindSentinelVouchForNoNode(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents()
	r.awaitStates(0, "", "a:current b:current")
	r.agent("a").Terminate()
	r.addAgent("a", "--dry-run")
	r.agent("b").SetHabits(fleet.Habits{Blind: "an update of Fedora CoreOS does not make the file"})
	if evidence := r.awaitStates(4, "", "a:unknown b:unknown"); !strings.Contains(evidence.Nodes[1].Why, "Fedora CoreOS") {
		t.Errorf("got %+v", evidence.Nodes[1])
	}
	r.awaitStatus("b", "Fedora CoreOS")
	r.expectCLI(1, "reboot a", "--dry-run")
	r.expectCLI(0, "reboot b --wait")
}

func TestARefusedStampDelaysNoTurn(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a").installAgents(fleet.Options{})
	r.refuse(`!has(object.metadata.annotations) || !("noderota.io/checked" in object.metadata.annotations)`, `{"metadata":{"annotations":{"noderota.io/checked":"x"}}}`)
	r.launchAgent("a")
	r.awaitLog("a", "reports call the node unknown")
	r.makeDue("a")
	r.awaitRebooted("a")
	r.awaitStates(4, "", "a:unknown")
}

func TestARebootThatLeavesTheKernelBelowStopsAfterTheFirstNode(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b", "c")
	for _, name := range []string{"a", "b", "c"} {
		l.patchNodeStatus(name, `{"nodeInfo":{"kernelVersion":"6.1.0-9-amd64"}}`)
	}
	r := l.startAgents()
	r.expectCLI(1, "reboot --kernel-below 6.1.0-31 --now --reason exploit --wait", "came back on kernel 6.1.0-9-amd64, which is still below 6.1.0-31")
	first := r.fleet.Order()[0]
	others := slices.DeleteFunc([]string{"a", "b", "c"}, func(name string) bool { return name == first })
	r.awaitBlocked(others[0], "failed-nodes")
	r.awaitStatus("check the boot loader")
	r.expectOrder(first)
	r.awaitStates(4, first, first+":old-kernel")
	if r.isCordoned(first) {
		t.Error("a healthy node is kept out of service")
	}

	for _, name := range []string{"a", "b", "c"} {
		r.Node(name).Tune(func(m *lab.Machine) { m.NextKernel = "6.1.0-31-amd64" })
	}
	// The failure is older than this command, and so no verdict on it.
	r.expectCLI(0, "reboot --wait "+first)
	r.awaitRebooted(others...)
	r.awaitStates(0, "--kernel-below 6.1.0-31", "a:current b:current c:current")
}

func TestASignalWithdrawsOnlyTheRequestsOfItsOwnCommand(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c").startAgents(blackoutToday())
	r.expectCLI(0, "reboot a --reason earlier")
	r.expectCLI(0, "reboot b --reason same")
	earlier, same := r.rebootRequest("a"), r.rebootRequest("b")
	waiting := r.startCLI("reboot", "--all", "--reason", "same", "--wait")
	r.awaitBlocked("c", "window")
	r.eventually("a has the new request", func() bool { return r.rebootRequest("a") != earlier })
	if waiting.interrupt(); waiting.wait() != 130 || r.rebootRequest("a") != earlier || r.rebootRequest("b") != same || r.rebootRequest("c") != "" {
		t.Errorf("exit code %d, and the requests %q, %q and %q", waiting.code, r.rebootRequest("a"), r.rebootRequest("b"), r.rebootRequest("c"))
	}
}

func TestANodeStaysOverdueThroughATurnWithoutAReboot(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").startAgents(blackoutToday())
	r.makeDue("a")
	due := r.awaitStates(4, "--within 1s", "a:overdue b:current").Nodes[0].DueSince
	r.expectCLI(0, "run a --now --reason test -- /bin/true")
	r.awaitPhase("a", "waiting")
	if after := r.awaitStates(4, "--within 1s", "a:overdue b:current").Nodes[0].DueSince; !after.Equal(due) {
		t.Errorf("it was due since %s, and is now due since %s", due, after)
	}

	r.expectCLI(0, "hold b --now --reason disk")
	updated := time.Now().Truncate(time.Second)
	r.agent("b").SetDue(true)
	if since := r.awaitStates(0, "b", "b:due").Nodes[0].DueSince; since.Before(updated) {
		t.Errorf("a node that got its update in a hold at %s is due since %s", updated, since)
	}
}
