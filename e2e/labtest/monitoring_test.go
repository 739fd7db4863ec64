package labtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/e2e/monitoring"
)

// promQuery returns the labels of each series that a query gives, and fails if Prometheus refuses it.
func (r *rota) promQuery(server monitoring.Server, query string) (series []map[string]string) {
	r.t.Helper()
	response, err := http.PostForm(server.URL+"/api/v1/query", url.Values{"query": {query}})
	r.must(err)
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct{ Metric map[string]string }
		}
	}
	r.must(json.NewDecoder(response.Body).Decode(&answer))
	if response.StatusCode != http.StatusOK {
		r.t.Fatalf("%s: %s", query, answer.Error)
	}
	for _, result := range answer.Data.Result {
		series = append(series, result.Metric)
	}
	return series
}

func (r *rota) awaitPromSeries(server monitoring.Server, query string, count func(int) bool) {
	r.t.Helper()
	r.eventuallyOK(func() error {
		if series := r.promQuery(server, query); !count(len(series)) {
			return fmt.Errorf("%s gives %v", query, series)
		}
		return nil
	})
}

func (r *rota) monitoringFile(name string) string {
	r.t.Helper()
	text, err := os.ReadFile("../../deploy/monitoring/" + name)
	r.must(err)
	return string(text)
}

func (r *rota) dashboardQueries() (queries []string) {
	r.t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	r.must(json.Unmarshal([]byte(r.monitoringFile("dashboard.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	if len(queries) == 0 {
		r.t.Fatal("the dashboard has no query")
	}
	return queries
}

func TestPrometheusSeesARollAndANodeThatIsNotBack(t *testing.T) {
	t.Parallel()
	r := newLab(t, "a", "b", "c").startAgents("--reboot-timeout=5s")
	rules := r.monitoringFile("rules.yaml")
	prometheus := monitoring.StartPrometheus(t, monitoring.Prometheus{
		Rules: rules, Targets: []string{r.agent("a").Address(), r.agent("b").Address(), r.agent("c").Address()},
	})
	some, none := func(n int) bool { return n > 0 }, func(n int) bool { return n == 0 }
	const firing = `ALERTS{alertstate="firing"}`
	r.awaitPromSeries(prometheus, `count(noderota_state{state="idle"} == 1) == 3`, some)
	r.awaitPromSeries(prometheus, firing, none)

	r.agent("b").SetHabits(fleet.Habits{Reaction: fleet.StaysDown})
	r.makeDue("a", "b", "c")
	r.awaitRebooted("a")
	r.awaitDown("b")
	r.awaitPromSeries(prometheus, `ALERTS{alertname="NoderotaNodeNotBack", alertstate="firing", node="b"} unless on (node) noderota_state`, some)
	r.awaitPromSeries(prometheus, firing, func(n int) bool { return n == 1 })
	if pause := r.runCLI("pause", "--reason=b is down"); pause.code != 0 {
		t.Fatal(pause.output())
	}

	// Now every panel has something to show, and every metric that a rule names exists. The webhook does not run here.
	for _, query := range append(r.dashboardQueries(), regexp.MustCompile(`noderota_\w+`).FindAllString(rules, -1)...) {
		if strings.Contains(query, "noderota_graceful_drain_") {
			r.promQuery(prometheus, query)
		} else {
			r.awaitPromSeries(prometheus, query, some)
		}
	}

	if resume := r.runCLI("resume"); resume.code != 0 {
		t.Fatal(resume.output())
	}
	r.agent("b").PowerOn()
	r.awaitRebooted("b", "c")
	r.awaitPromSeries(prometheus, firing, none)
}
