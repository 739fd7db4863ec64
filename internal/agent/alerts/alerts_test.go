package alerts_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/noderota/noderota/e2e/monitoring"
)

const rules = `
groups:
- name: test
  rules:
  - {record: node_busy, expr: vector(0), labels: {node: web.1, instance: "web.1:9100"}}
  - {record: node_busy, expr: vector(0), labels: {node: dbx1, instance: "dbx1:9100"}}
  - {alert: NoderotaRebootPending, expr: vector(1), labels: {severity: critical}}
  - {alert: Heartbeat, expr: vector(1), labels: {severity: none, namespace: monitoring}}
  - {alert: DiskSlow, expr: vector(1), for: 1h, labels: {severity: warning, namespace: dev-1}}
`

func TestPrometheus(t *testing.T) {
	t.Parallel()
	server := monitoring.StartPrometheus(t, monitoring.Prometheus{Rules: rules})
	with := func(args ...string) []string { return append(args, "--prometheus-url="+server.URL) }
	if found := await(t, checker(t, with()...), "DiskSlow", "Heartbeat"); found.Source != "Prometheus at "+server.Address || found.PerNode {
		t.Errorf("got %+v", found)
	}
	const heartbeat = "--alert-filter-regexp=^Heartbeat$"
	for name, c := range map[string]struct{ args, want []string }{
		"the filter leaves the pending alert":         {with(heartbeat), []string{"DiskSlow"}},
		"firing only leaves nothing":                  {with(heartbeat, "--alert-firing-only"), nil},
		"match only leaves the match":                 {with(heartbeat, "--alert-filter-match-only"), []string{"Heartbeat"}},
		"match only without a filter blocks on all":   {with("--alert-filter-match-only"), []string{"DiskSlow", "Heartbeat"}},
		"an empty filter ignores nothing":             {with("--alert-filter-regexp="), []string{"DiskSlow", "Heartbeat"}},
		"the filter is not anchored":                  {with("--alert-filter-regexp=isk"), []string{"Heartbeat"}},
		"our own alerts do not block even if matched": {with("--alert-match=severity=critical"), nil},
		"any one match blocks":                        {with("--alert-match=severity=none", `--alert-match={namespace=~"dev-.*"}`), []string{"DiskSlow", "Heartbeat"}},
		"all matchers of one item must fit":           {with(`--alert-ignore=severity="none", namespace="other"`), []string{"DiskSlow", "Heartbeat"}},
		"label regexps are anchored":                  {with(`--alert-ignore=namespace=~"dev"`, `--alert-ignore=namespace!~'dev.+'`), []string{"DiskSlow"}},
		"a missing label is empty":                    {with(`--alert-match=team=""`, "--alert-ignore=severity!=none"), []string{"Heartbeat"}},
	} {
		t.Run(name, func(t *testing.T) { expect(t, checker(t, c.args...), "a", c.want...) })
	}

	const ignoreAll = "--alert-filter-regexp=.*"
	t.Run("a query blocks its own node only, whatever the value", func(t *testing.T) {
		for _, query := range []string{
			`node_busy{node="$node"}`, `node_busy{node='${node}'}`, `node_busy{node=$node}`,
			`node_busy{instance=~"$node:.*"}`, "node_busy{instance =~ `$node:\\d+`} # $node's",
		} {
			c := checker(t, with(ignoreAll, "--alert-query="+query)...)
			if !expect(t, c, "web.1", query).PerNode {
				t.Errorf("%s is not per node", query)
			}
			for _, other := range []string{"db.1", ".*", `x"} or vector(1) #`, "x'} or vector(1) #", "x`} or vector(1) #", `x\`, "$node"} {
				expect(t, c, other)
			}
		}
	})
	t.Run("a query for all nodes makes the finding general", func(t *testing.T) {
		c := checker(t, with(ignoreAll, `--alert-query=node_busy{node="$node"}`, "--alert-query=1", "--alert-query=0", `--alert-query=ALERTS{severity="critical"}`)...)
		if expect(t, c, "web.1", "1", `node_busy{node="$node"}`).PerNode {
			t.Error("the finding is per node")
		}
	})
	t.Run("a query that cannot be judged is an error", func(t *testing.T) {
		for query, want := range map[string]string{"no_such_function(up)": "unknown function", "node_busy[5m]": "not an instant vector"} {
			_, err := checker(t, with(ignoreAll, "--alert-query="+query)...).Check(t.Context(), "a")
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), query) {
				t.Errorf("%s: got %v", query, err)
			}
		}
	})
}

func post(t *testing.T, url, body string) {
	t.Helper()
	response, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", url, response.Status)
	}
}

func silence(t *testing.T, manager monitoring.Server, name string) {
	t.Helper()
	post(t, manager.URL+"/api/v2/silences", fmt.Sprintf(
		`{"matchers":[{"name":"alertname","value":%q,"isRegex":false}],"startsAt":%q,"endsAt":%q,"createdBy":"test","comment":"test"}`,
		name, time.Now().Format(time.RFC3339), time.Now().Add(time.Hour).Format(time.RFC3339)))
}

func TestSilencedAndInhibitedAlertsDoNotBlock(t *testing.T) {
	t.Parallel()
	manager := monitoring.StartAlertmanager(t)
	c := checker(t, "--alertmanager-url="+manager.URL)
	expect(t, c, "a")
	post(t, manager.URL+"/api/v2/alerts", `[
		{"labels":{"alertname":"DatabaseDown","severity":"critical","service":"db"}},
		{"labels":{"alertname":"DatabaseSlow","severity":"warning","service":"db"}},
		{"labels":{"alertname":"WebSlow","severity":"warning","service":"web"}},
		{"labels":{"alertname":"NoderotaRollHalted"}}]`)
	if found := await(t, c, "DatabaseDown", "WebSlow"); found.Source != "Alertmanager at "+manager.Address {
		t.Errorf("got %+v", found)
	}
	expect(t, checker(t, "--alertmanager-url="+manager.URL, "--alert-firing-only", "--alert-ignore=service=db"), "a", "WebSlow")
	silence(t, manager, "WebSlow")
	await(t, c, "DatabaseDown")
	silence(t, manager, "DatabaseDown")
	await(t, c)
}

func TestASilenceCountsForPrometheusToo(t *testing.T) {
	t.Parallel()
	manager := monitoring.StartAlertmanager(t)
	prometheus := monitoring.StartPrometheus(t, monitoring.Prometheus{Rules: rules, Alertmanager: manager.Address})
	both := []string{"--alertmanager-url=" + manager.URL, "--prometheus-url=" + prometheus.URL}
	await(t, checker(t, both[0]), "Heartbeat")
	silence(t, manager, "Heartbeat")
	await(t, checker(t, both...), "DiskSlow")
	expect(t, checker(t, append(both, "--alert-firing-only")...), "a")
	expect(t, checker(t, both[1], "--alert-firing-only"), "a", "Heartbeat")
}
