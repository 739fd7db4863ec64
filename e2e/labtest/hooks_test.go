package labtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/e2e/referee"
	"github.com/noderota/noderota/internal/agent/hook"
	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/turn"
)

const hookSecret = "s3cr3tT0ken"

// hookServer answers the first call of a node named STAGE-HOW in that way, and passes all others.
// One that hangs does so until its agent has given up on the run.
type hookServer struct {
	l *testLab
	// target is the value of --hook, after the stage.
	target string

	mu    sync.Mutex
	calls []seenCall
}

// seenCall has the state of the cluster that the hook met.
type seenCall struct {
	hook.Call
	state    string
	deadline time.Time
}

func (l *testLab) startHookServer() *hookServer {
	s, path := &hookServer{l: l}, filepath.Join(l.t.TempDir(), "ops")
	server := httptest.NewServer(s)
	l.t.Cleanup(server.Close)
	l.must(os.WriteFile(path, []byte(server.URL+"/"+hookSecret+"\nAuthorization: Bearer "+hookSecret+"\n"), 0o600))
	s.target = "url-file:" + path
	return s
}

func (s *hookServer) flags(stages ...turn.HookStage) (flags []string) {
	for _, stage := range stages {
		flags = append(flags, "--hook="+string(stage)+"="+s.target)
	}
	return flags
}

func (s *hookServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call seenCall
	if json.NewDecoder(r.Body).Decode(&call.Call) != nil || r.Header.Get("Authorization") != "Bearer "+hookSecret {
		http.Error(w, "a bad request", http.StatusBadRequest)
		return
	}
	if !s.look(r, &call) {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	s.mu.Lock()
	s.calls = append(s.calls, call)
	s.mu.Unlock()
	calls := s.callsOf(call.Node, call.Stage)
	switch how := strings.TrimPrefix(call.Node, string(call.Stage)+"-"); {
	case how == "hangs" && call.deadline.Equal(calls[0].deadline), how == "is-killed" && len(calls) == 1:
		<-r.Context().Done()
	case how == "fails" && len(calls) == 1:
		http.Error(w, "an OSD is down; you sent "+r.RequestURI, http.StatusConflict)
	case how == "passes" && len(calls) == 1:
		w.WriteHeader(http.StatusAccepted)
	}
}

func (s *hookServer) look(r *http.Request, call *seenCall) bool {
	api := s.l.Client
	n, nodeErr := api.CoreV1().Nodes().Get(r.Context(), call.Node, metav1.GetOptions{})
	pods, podsErr := api.CoreV1().Pods("default").List(r.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + call.Node})
	lease, leaseErr := api.CoordinationV1().Leases("kube-system").Get(r.Context(), "noderota", metav1.GetOptions{})
	if nodeErr != nil || podsErr != nil || leaseErr != nil {
		return false
	}
	record, _ := node.RecordOf(n)
	untouched := slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil })
	call.deadline = record.Hooks.Running.Deadline
	call.state = fmt.Sprintf("%s %s: cordoned %t, pod %t, boots %d, slot %t", call.Stage, call.Outcome,
		n.Spec.Unschedulable, untouched, s.l.Node(call.Node).Reboots(), slices.Contains(referee.Holders(lease.Annotations), call.Node))
	return true
}

// callsOf gives those of the node's first turn, in the stages or else in all.
func (s *hookServer) callsOf(name string, stages ...turn.HookStage) []seenCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := slices.IndexFunc(s.calls, func(c seenCall) bool { return c.Node == name })
	return slices.DeleteFunc(slices.Clone(s.calls), func(c seenCall) bool {
		return c.Node != name || c.Turn != s.calls[first].Turn || (len(stages) > 0 && !slices.Contains(stages, c.Stage))
	})
}

func (s *hookServer) expectStates(name string, want ...string) {
	s.l.t.Helper()
	var got []string
	for _, call := range s.callsOf(name) {
		got = append(got, call.state)
	}
	if got = slices.Compact(got); !slices.Equal(got, want) {
		s.l.t.Errorf("the hooks of %s met %q, not %q", name, got, want)
	}
}

const (
	metBeforeDrain  = "before-drain : cordoned true, pod true, boots 0, slot true"
	metBeforeReboot = "before-reboot : cordoned true, pod false, boots 0, slot true"
	metAfterBoot    = "after-boot : cordoned true, pod false, boots 1, slot true"
	metFinally      = "finally completed: cordoned false, pod false, boots 1, slot true"
)

func TestAHookOfEachStagePassesFailsHangsAndMeetsAKill(t *testing.T) {
	t.Parallel()
	l := newLab(t, "lone-finally")
	server := l.startHookServer()
	r := l.installAgents(fleet.Options{Args: []string{"--concurrency=20", "--max-failed-nodes=20"}})
	r.addAgent("lone-finally", server.flags(turn.Finally)...)
	toKill := map[string]turn.HookStage{}
	for _, stage := range turn.HookStages() {
		for how, timeout := range map[string]string{"passes": "10m", "fails": "10m", "hangs": "10s", "is-killed": "10m"} {
			name := string(stage) + "-" + how
			r.addNode(name)
			r.create(lab.Pod("on-"+name, name))
			r.launchAgent(name, append(server.flags(turn.HookStages()...), "--hook-timeout="+timeout)...)
			if how == "hangs" || how == "is-killed" {
				toKill[name] = stage
			}
		}
	}
	r.makeAllDue()
	// One that hangs is killed too, and must not get its time anew.
	r.eventually("each hook has met its kill", func() bool {
		for name, stage := range toKill {
			if len(server.callsOf(name, stage)) > 0 && (strings.HasSuffix(name, "hangs") || strings.Contains(r.turn(name).Blocked.Reason, string(stage)+" hook 1 (url-file:ops) is running")) {
				r.agent(name).Restart()
				delete(toKill, name)
			}
		}
		return len(toKill) == 0
	})

	completed := []string{metBeforeDrain, metBeforeReboot, metAfterBoot, metFinally}
	for how, cause := range map[string]string{"fails": "failed: it answered 409 Conflict; its reply is in the agent's log", "hangs": "did not pass within its timeout"} {
		r.awaitEvent("before-drain-"+how, "RolledBack: ", "before-drain hook 1 (url-file:ops) "+cause)
		server.expectStates("before-drain-"+how, metBeforeDrain, "finally rolled-back: cordoned false, pod true, boots 0, slot true")
		r.awaitEvent("before-reboot-"+how, "RolledBack: ", "before-reboot hook 1 (url-file:ops) "+cause)
		server.expectStates("before-reboot-"+how, metBeforeDrain, metBeforeReboot, "finally rolled-back: cordoned false, pod false, boots 0, slot true")
		for _, name := range []string{"after-boot-" + how, "finally-" + how} {
			r.awaitEvent(name, "HookFailed: ", cause)
			r.awaitRebooted(name)
			server.expectStates(name, completed...)
		}
		r.awaitEvent("after-boot-"+how, "NodeFailed: ", cause)
	}
	for _, stage := range turn.HookStages() {
		for _, name := range []string{string(stage) + "-passes", string(stage) + "-is-killed"} {
			r.awaitRebooted(name)
			if server.expectStates(name, completed...); len(server.callsOf(name)) < 5 {
				t.Errorf("the %s hook of %s was not called again", stage, name)
			}
		}
	}
	r.awaitRebooted("lone-finally")
	server.expectStates("lone-finally")

	told := r.log.String() + fmt.Sprint(r.history(), r.lockAnnotations(), r.events("before-drain-fails"), r.events("after-boot-fails"), r.events("finally-fails"))
	if strings.Contains(told, hookSecret) || slices.ContainsFunc(r.events("finally-fails"), func(e string) bool { return strings.HasPrefix(e, "NodeFailed") }) {
		t.Error("the secret was told, or a finally hook failed its node")
	}
}

func TestADaemonSetHookNeedsANewReadyPodAndItsFailureHaltsTheRoll(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b").installAgents(fleet.Options{Args: []string{
		"--hook=before-drain=daemonset:default/prepare", "--hook=before-reboot=daemonset:default/prepare", "--hook=after-boot=daemonset:default/smoke",
	}})
	for _, name := range []string{"prepare", "smoke"} {
		set := lab.DaemonSet(name)
		set.Spec.Template.Spec.NodeSelector = map[string]string{"hook.noderota.io/" + name: "default"}
		set.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		r.create(set)
	}
	var mu sync.Mutex
	prepared := map[types.UID]bool{}
	r.Steer(func(pod *corev1.Pod) bool {
		mu.Lock()
		defer mu.Unlock()
		if pod.Labels["app"] == "prepare" && pod.Spec.NodeName == "a" {
			prepared[pod.UID] = true
		}
		return false
	}, lab.Behaviour{})
	r.SteerImage("smoke:1", lab.Behaviour{Fault: lab.CrashLoop, Message: "no route to the registry"}, "a")
	r.addAgent("a", "--hook-timeout=8s")
	r.addAgent("b")
	r.makeDue("a", "b")
	r.awaitExplained("a", "hook", "after-boot hook 1 (daemonset:default/smoke)", "exited with code 1")
	r.awaitPhase("a", "failed")
	r.awaitExplained("b", "failed-nodes", "did not pass within its timeout", "exited with code 1")
	mu.Lock()
	if len(prepared) != 2 || !r.isCordoned("a") {
		t.Errorf("two runs of a hook had %d pods, or a is not cordoned", len(prepared))
	}
	mu.Unlock()
	r.expectUncordonedSoFar("b")
	r.SteerImage("smoke:1", lab.Behaviour{})
	r.awaitRebooted("a", "b")
	r.eventually("no pod of a hook is left", func() bool { return len(r.pods("app in (prepare,smoke)")) == 0 })
}

func TestAHookRunsOnlyInItsPoolsAndNoTurnStartsWithoutThem(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.addPool("db", 1)
	l.addPool("web", 1)
	server := l.startHookServer()
	l.applyPolicy("pools: [{name: databases, selector: pool=db}]")
	r := l.installAgents(fleet.Options{
		Manifest: l.chartManifest("configuration: {policy: rules}"), PoolLimits: map[string]int{"pool=db": 1, "pool=web": 1},
		Args: []string{"--hook=after-boot,name:smoke,pool:db=" + server.target},
	})
	r.addAgents()
	r.makeDue("db-1", "web-1")
	r.awaitExplained("db-1", "policy", "there is no pool db, to which a --hook is limited")
	r.expectUncordonedSoFar("db-1", "web-1")
	l.applyPolicy("pools: [{name: db, selector: pool=db}]")
	r.awaitRebooted("db-1", "web-1")
	server.expectStates("db-1", metAfterBoot)
	server.expectStates("web-1")
}
