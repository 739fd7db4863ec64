package labtest

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/e2e/referee"
	"github.com/noderota/noderota/internal/state/lock"
)

// rota is a lab with agents. A promise that they break fails the test at its end.
type rota struct {
	*testLab
	fleet *fleet.Fleet
	log   *syncBuffer
}

// startAgents installs the manifest and starts an agent on every simulated node.
func (l *testLab) startAgents(args ...string) *rota {
	l.t.Helper()
	r := l.installAgents(fleet.Options{Args: args})
	r.addAgents()
	return r
}

// installAgents starts no agent yet. No test can wait for the default soak, so there is none unless it gives a shorter one.
func (l *testLab) installAgents(options fleet.Options) *rota {
	l.t.Helper()
	r := &rota{testLab: l, log: &syncBuffer{}}
	options.Log, options.Args = r.log, append([]string{"--canary-soak=0"}, options.Args...)
	var err error
	r.fleet, err = fleet.Start(l.ctx, l.Lab, options)
	l.must(err)
	l.t.Cleanup(func() {
		if err := r.fleet.Close(); err != nil {
			l.t.Error(err)
		}
		log := r.log.String()
		if strings.Contains(log, "the Node or the lock keeps changing") {
			l.t.Error("an agent took steps without coming to rest")
		}
		if l.t.Failed() {
			l.t.Logf("the agents' log:\n%s", log[max(0, len(log)-12_000):])
		}
	})
	return r
}

func (r *rota) addAgents() {
	r.t.Helper()
	nodes, err := r.Client.CoreV1().Nodes().List(r.ctx, metav1.ListOptions{})
	r.must(err)
	var stamping []string
	for _, node := range nodes.Items {
		if r.Node(node.Name) != nil && willStamp(r.launchAgent(node.Name), &node) {
			stamping = append(stamping, node.Name)
		}
	}
	r.awaitStamps(stamping...)
}

func willStamp(agent *fleet.Agent, node *corev1.Node) bool {
	return agent.Stamps() && node.Annotations["noderota.io/turn"] == ""
}

func (r *rota) awaitStamps(nodes ...string) {
	r.t.Helper()
	for _, name := range nodes {
		r.eventually(name+" has its agent's stamp", func() bool { return r.getNode(name).Annotations["noderota.io/checked"] != "" })
	}
}

// addAgent waits for the agent's stamp, since commands refuse a node that has none.
func (r *rota) addAgent(node string, args ...string) *fleet.Agent {
	r.t.Helper()
	found, agent := r.getNode(node), r.launchAgent(node, args...)
	if willStamp(agent, found) {
		r.awaitStamps(node)
	}
	return agent
}

// launchAgent does not wait. It is for many agents at once, and for one that cannot stamp its Node.
func (r *rota) launchAgent(node string, args ...string) *fleet.Agent {
	r.t.Helper()
	agent, err := r.fleet.Add(r.ctx, node, args...)
	r.must(err)
	return agent
}

func (r *rota) agent(node string) *fleet.Agent { return r.fleet.Agent(node) }

// makeDue makes nodes due one after another, so that they queue in this order.
func (r *rota) makeDue(nodes ...string) {
	r.t.Helper()
	for _, node := range nodes {
		asks := r.agent(node).Asks()
		r.agent(node).SetDue(true)
		r.eventually(node+" notices its sentinel", func() bool { return r.turn(node).Phase != "idle" || r.agent(node).Asks() > asks })
	}
}

// beginTurn is for a node whose PDB allows nothing, which would go after the others that are due.
func (r *rota) beginTurn(node string) {
	r.t.Helper()
	r.makeDue(node)
	r.awaitLog(node, "event=Cordoned")
}

// makeAllDue makes all nodes due at once.
func (r *rota) makeAllDue() (nodes []string) {
	for _, agent := range r.fleet.Agents() {
		agent.SetDue(true)
		nodes = append(nodes, agent.Name)
	}
	return nodes
}

func (r *rota) turn(node string) referee.Turn {
	r.t.Helper()
	return referee.TurnOf(r.getNode(node))
}

func (r *rota) awaitPhase(node, phase string) {
	r.t.Helper()
	r.eventuallyOK(func() error {
		if turn := r.turn(node); turn.Phase != phase {
			return fmt.Errorf("%s is not %s but %+v", node, phase, turn)
		}
		return nil
	})
}

func (r *rota) awaitDown(node string) {
	r.t.Helper()
	r.eventually(node+" is down", func() bool { return !r.Node(node).IsUp() })
}

// awaitRebooted waits until each node has had exactly one reboot, and its turn is over.
func (r *rota) awaitRebooted(nodes ...string) {
	r.t.Helper()
	for _, node := range nodes {
		r.eventuallyOK(func() error {
			if reboots, turn := r.Node(node).Reboots(), r.turn(node); reboots == 0 || turn.Phase != "idle" || slices.Contains(r.holders(), node) {
				return fmt.Errorf("%s has had %d reboots and is %+v; the lock is %s", node, reboots, turn, r.lockAnnotations()["noderota.io/lock"])
			}
			return nil
		})
		if reboots := r.Node(node).Reboots(); reboots != 1 {
			r.t.Fatalf("%s was rebooted %d times", node, reboots)
		}
	}
}

// awaitRolledBack waits until a node has given up a turn unrebooted, and its lock slot.
func (r *rota) awaitRolledBack(node string, causes ...string) {
	r.t.Helper()
	r.awaitEvent(node, append(causes, "RolledBack: ")...)
	r.eventually(node+" has left the lock", func() bool { return !r.turn(node).IsOut() && !slices.Contains(r.holders(), node) })
	if r.Node(node).Reboots() > 0 || !r.Node(node).IsUp() {
		r.t.Fatalf("%s was rebooted", node)
	}
}

func (r *rota) lockAnnotations() map[string]string {
	r.t.Helper()
	lease, err := r.Client.CoordinationV1().Leases("kube-system").Get(r.ctx, "noderota", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	r.must(err)
	return lease.Annotations
}

// lockState is empty while there is no lock.
func (r *rota) lockState() lock.State {
	r.t.Helper()
	text := r.lockAnnotations()["noderota.io/lock"]
	if text == "" {
		return lock.State{}
	}
	state, err := lock.Parse(text)
	r.must(err)
	return state
}

func (r *rota) holders() []string {
	r.t.Helper()
	return referee.Holders(r.lockAnnotations())
}

// history returns the versions of all Nodes so far, in order.
func (r *rota) history() []*corev1.Node {
	r.t.Helper()
	history, err := r.fleet.Referee.History()
	r.must(err)
	return history
}

// expectUncordonedSoFar watches a little longer, then fails if one of the nodes was ever cordoned or asked to reboot.
func (r *rota) expectUncordonedSoFar(nodes ...string) {
	r.t.Helper()
	time.Sleep(300 * time.Millisecond)
	for _, node := range r.history() {
		if slices.Contains(nodes, node.Name) && (node.Spec.Unschedulable || r.agent(node.Name).Asks() > 0) {
			r.t.Fatalf("%s was cordoned or rebooted", node.Name)
		}
	}
}

func (r *rota) expectOrder(nodes ...string) {
	r.t.Helper()
	if order := r.fleet.Order(); !slices.Equal(order, nodes) {
		r.t.Fatalf("the nodes rebooted in the order %v, not %v", order, nodes)
	}
}

// fetch returns 0 while the agent does not listen.
func (r *rota) fetch(node, path string) (code int, body string) {
	client := http.Client{Timeout: labPatience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + r.agent(node).Address() + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// awaitMetric waits until a node's agent serves a line with all the texts. A line ends in "\n".
func (r *rota) awaitMetric(node string, texts ...string) {
	r.t.Helper()
	r.awaitLine("the metrics of "+node, texts, func() string {
		_, body := r.fetch(node, "/metrics")
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(body)), func(line string) bool {
			return !strings.HasPrefix(line, "noderota_") && !strings.HasPrefix(line, "kured_") || strings.Contains(line, "_bucket")
		})
		return strings.Join(lines, "")
	})
}

func (r *rota) awaitEvent(node string, texts ...string) {
	r.t.Helper()
	r.awaitLine("the Events of "+node, texts, func() string { return strings.Join(r.events(node), "\n") })
}

func (r *rota) awaitLog(node string, texts ...string) {
	r.t.Helper()
	r.eventually(fmt.Sprintf("%s logs %q", node, texts), func() bool { return len(r.logged(node, texts...)) > 0 })
}

func (r *rota) logged(node string, texts ...string) []string {
	return linesWithAll(r.log.String(), append(slices.Clip(texts), " agent="+node+" "))
}

func (r *rota) awaitLine(where string, texts []string, read func() string) {
	r.t.Helper()
	r.eventuallyOK(func() error {
		if text := read(); len(linesWithAll(text, texts)) == 0 {
			return fmt.Errorf("no line of %s has %q:\n%s", where, texts, text)
		}
		return nil
	})
}

func linesWithAll(text string, parts []string) []string {
	return slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}

// awaitBlocked waits until the gate holds the node, and its log has named all the texts as the reason.
func (r *rota) awaitBlocked(node, gate string, texts ...string) {
	r.t.Helper()
	r.awaitLog(node, append(slices.Clip(texts), "gate="+gate)...)
	r.awaitMetric(node, "noderota_blocked{", `gate="`+gate+`"`, "} 1\n")
}

// awaitExplained is awaitBlocked, and holds the agent to promise 8: an Event and status say the same.
func (r *rota) awaitExplained(node, gate string, texts ...string) {
	r.t.Helper()
	r.awaitBlocked(node, gate, texts...)
	r.awaitEvent(node, texts...)
	r.awaitStatus(texts...)
}

func (r *rota) awaitStatus(texts ...string) {
	r.t.Helper()
	r.awaitLine("noderota status", texts, func() string { return r.runCLI("status").output() })
}

// placePod runs a pod with no controller on a node.
func (r *rota) placePod(name, node string) {
	r.t.Helper()
	r.create(lab.Pod(name, node))
	r.awaitReady(name, 1)
}

// holdDrain puts a pod on a node under a PDB of the same name, which allows nothing until release is called.
func (r *rota) holdDrain(name, node string) (release func()) {
	r.t.Helper()
	r.placePod(name, node)
	r.create(lab.PDB(name, 1))
	pdbs := r.Client.PolicyV1().PodDisruptionBudgets("default")
	r.eventually("the PDB counts its pod", func() bool {
		pdb, err := pdbs.Get(r.ctx, name, metav1.GetOptions{})
		return err == nil && pdb.Status.CurrentHealthy == 1
	})
	return func() { r.must(pdbs.Delete(r.ctx, name, metav1.DeleteOptions{})) }
}

func (r *rota) deleteNode(node string) {
	r.t.Helper()
	r.must(r.Client.CoreV1().Nodes().Delete(r.ctx, node, metav1.DeleteOptions{}))
}

func (r *rota) awaitLock() {
	r.t.Helper()
	r.eventually("the agents have made their lock", func() bool { return r.lockAnnotations()["noderota.io/settings"] != "" })
}
