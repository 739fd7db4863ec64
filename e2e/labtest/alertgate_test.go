package labtest

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/e2e/monitoring"
)

// startAlertingPrometheus starts a real Prometheus with alerts that are always active, and returns its URL.
// Each alert has the time for which it is pending.
func (l *testLab) startAlertingPrometheus(alerts map[string]string) *url.URL {
	l.t.Helper()
	rules := "groups:\n- name: lab\n  rules:\n  - {record: evaluated, expr: vector(1)}\n"
	for name, pending := range alerts {
		rules += fmt.Sprintf("  - {alert: %s, expr: vector(1), for: %s}\n", name, pending)
	}
	server := monitoring.StartPrometheus(l.t, monitoring.Prometheus{Rules: rules})
	l.eventuallyOK(func() error {
		response, err := http.Get(server.URL + "/api/v1/query?query=" + url.QueryEscape("evaluated or ALERTS"))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); strings.Count(string(body), `"metric"`) != len(alerts)+1 {
			return fmt.Errorf("the rules have not run: %s", body)
		}
		return nil
	})
	return &url.URL{Scheme: "http", Host: server.Address}
}

func TestAlertFiltersKeepKuredsMeaning(t *testing.T) {
	t.Parallel()
	l := newLab(t, "as-is", "firing-only", "match-only")
	prometheus := l.startAlertingPrometheus(map[string]string{"Heartbeat": "0s", "DiskSlow": "1h", "NoderotaRebootPending": "0s"})
	r := l.installAgents(fleet.Options{Args: []string{"--prometheus-url=" + prometheus.String(), "--alert-filter-regexp=^Heartbeat$"}})
	for _, c := range []struct{ node, flag, blocker, ignored string }{
		{"as-is", "--alert-firing-only=false", "DiskSlow", "Heartbeat"},
		{"match-only", "--alert-filter-match-only", "Heartbeat", "DiskSlow"},
	} {
		r.addAgent(c.node, c.flag)
		r.makeDue(c.node)
		r.awaitExplained(c.node, "alerts", c.blocker)
		r.expectUncordonedSoFar(c.node)
		if lines := append(r.logged(c.node, c.ignored), r.logged(c.node, "NoderotaRebootPending")...); len(lines) > 0 {
			t.Errorf("%s also waits for other alerts: %s", c.node, lines)
		}
		r.agent(c.node).SetDue(false)
		r.awaitPhase(c.node, "idle")
	}
	r.addAgent("firing-only", "--alert-firing-only")
	r.makeDue("firing-only")
	r.awaitRebooted("firing-only")
}

func TestAlertSourceThatFailsKeepsTheGateClosed(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b", "c")
	prometheus := l.startAlertingPrometheus(nil)
	address, err := lab.ReserveAddress()
	l.must(err)
	r := l.startAgents("--prometheus-url=http://"+address, "--period=200ms", "--alert-timeout=1s")
	r.makeDue("a")
	r.awaitExplained("a", "alerts", address, "refused")

	var answer atomic.Pointer[http.HandlerFunc]
	answerWith := func(handler http.HandlerFunc) { answer.Store(&handler) }
	answerWith(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	listener, err := net.Listen("tcp", address)
	l.must(err)
	front := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) { (*answer.Load())(w, q) })}}
	front.Start()
	t.Cleanup(front.Close)
	r.awaitBlocked("a", "alerts", address, "401")
	answerWith(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<html><form>Sign in</form></html>")
	})
	r.awaitBlocked("a", "alerts", address, "login page")
	answerWith(func(_ http.ResponseWriter, q *http.Request) {
		_, _ = io.Copy(io.Discard, q.Body)
		<-q.Context().Done()
	})
	r.awaitExplained("a", "alerts", address, "no answer")
	r.expectUncordonedSoFar("a")
	answerWith(httputil.NewSingleHostReverseProxy(prometheus).ServeHTTP)
	r.awaitRebooted("a")
}

func TestAlertOfOneNodeHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	prometheus := l.startAlertingPrometheus(nil)
	const query = `label_replace(vector(1), "node", "a", "", "") and on(node) label_replace(vector(1), "node", "$node", "", "")`
	r := l.startAgents("--prometheus-url="+prometheus.String(), "--alert-query="+query)
	r.makeDue("a", "b")
	r.awaitRebooted("b")
	r.awaitBlocked("a", "alerts")
	r.expectUncordonedSoFar("a")
}

func TestSixtyWaitingNodesCostAsLittleAsOne(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	proxy := httputil.NewSingleHostReverseProxy(l.startAlertingPrometheus(map[string]string{"DiskSlow": "0s"}))
	var askers sync.Map
	// Each agent has a path of its own, by which it is known.
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
		node, _, _ := strings.Cut(q.URL.Path[1:], "/")
		askers.Store(node, true)
		http.StripPrefix("/"+node, proxy).ServeHTTP(w, q)
	}))
	t.Cleanup(front.Close)
	r := l.installAgents(fleet.Options{Args: []string{"--period=1s"}})
	for i := range 60 {
		node := fmt.Sprintf("node-%02d", i)
		r.addNode(node)
		r.launchAgent(node, "--prometheus-url="+front.URL+"/"+node)
	}
	nodes := r.makeAllDue()
	for _, node := range nodes {
		r.awaitLog(node, "gate=alerts", "DiskSlow")
		r.awaitEvent(node, "Waiting: ")
	}
	const period = 4
	start := time.Now()
	time.Sleep(period * time.Second)
	var sent []string
	for _, request := range r.fleet.Requests() {
		if request.Time.After(start) && !request.Watch {
			sent = append(sent, request.String())
		}
	}
	if len(sent) > 3*period {
		t.Errorf("in %d s the agents sent %d requests:\n%s", period, len(sent), strings.Join(sent, "\n"))
	}
	var asked []any
	askers.Range(func(node, _ any) bool { asked = append(asked, node); return true })
	if len(asked) != 1 {
		t.Errorf("Prometheus was asked by %v", asked)
	}
	r.expectUncordonedSoFar(nodes...)
}
