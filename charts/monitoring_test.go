package charts

import (
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

type ruleFile struct {
	Groups []struct {
		Rules []struct {
			Alert, Expr, For    string
			Labels, Annotations map[string]string
		}
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func parseYAML[T any](t *testing.T, text string) (parsed T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestAlertRulesPassTheirPromtoolCases(t *testing.T) {
	t.Parallel()
	if output, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", "testdata/rules_test.yaml").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestEveryAlertHasOurPrefixACaseAndARunbookEntry(t *testing.T) {
	t.Parallel()
	cases, runbook := readText(t, "testdata/rules_test.yaml"), readText(t, "../docs/runbook.md")
	for _, rule := range parseYAML[ruleFile](t, readText(t, "noderota/files/rules.yaml")).Groups[0].Rules {
		link := "runbook.md#" + strings.ToLower(rule.Alert)
		if !strings.HasPrefix(rule.Alert, "Noderota") {
			t.Errorf("%s would close our own alert gate", rule.Alert)
		}
		if !strings.Contains(cases, link) {
			t.Errorf("%s fires in no case", rule.Alert)
		}
		if !strings.Contains(runbook, "\n## "+rule.Alert+"\n") || !strings.HasSuffix(rule.Annotations["runbook_url"], link) {
			t.Errorf("%s leads to no runbook entry", rule.Alert)
		}
	}
}

func TestPrometheusRuleHoldsThePlainFile(t *testing.T) {
	t.Parallel()
	want := parseYAML[ruleFile](t, readText(t, "noderota/files/rules.yaml"))
	rendered := func(values string) ruleFile {
		return parseYAML[struct{ Spec ruleFile }](t, render(t, values)["PrometheusRule/noderota"]).Spec
	}
	if got := rendered(`prometheusRule: {create: true}`); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	rules := rendered(`prometheusRule: {create: true, disabled: [NoderotaRebootPending], alertLabels: {team: ops}}`).Groups[0].Rules
	if len(rules) != len(want.Groups[0].Rules)-1 || !reflect.DeepEqual(rules[0].Labels, map[string]string{"team": "ops", "severity": "warning"}) {
		t.Errorf("got %+v", rules)
	}
}

func TestDashboardConfigMapHoldsThePlainFile(t *testing.T) {
	t.Parallel()
	got := parseYAML[struct{ Data map[string]string }](t, render(t, `grafanaDashboard: {create: true}`)["ConfigMap/noderota-dashboard"])
	if got.Data["noderota.json"] != readText(t, "noderota/files/dashboard.json") {
		t.Errorf("got %v", got)
	}
}
