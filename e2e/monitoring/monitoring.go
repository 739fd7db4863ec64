// Package monitoring starts a real Prometheus and a real Alertmanager on loopback, for one test each.
package monitoring

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// Server runs until its test ends.
type Server struct {
	// Address is host:port, and URL is http://Address.
	Address, URL string
}

// Prometheus says what a Prometheus does. It scrapes and evaluates several times a second.
type Prometheus struct {
	// Rules is the text of a rule file.
	Rules string
	// Targets are scraped as the job "noderota". Each is host:port.
	Targets []string
	// Alertmanager is the Address to send alerts to. They get the external label cluster="test".
	Alertmanager string
	// WebConfig is the text of a web configuration file, for TLS and basic authentication.
	WebConfig string
}

// StartPrometheus returns once the server answers queries. Its rules may not have run yet.
func StartPrometheus(t testing.TB, p Prometheus) Server {
	t.Helper()
	dir := t.TempDir()
	targets, _ := json.Marshal(p.Targets)
	config := fmt.Sprintf(`
global: {scrape_interval: 500ms, evaluation_interval: 200ms, external_labels: {cluster: test}}
rule_files: [%q]
scrape_configs: [{job_name: noderota, static_configs: [{targets: %s}]}]
`, write(t, dir, "rules.yml", p.Rules), targets)
	if p.Alertmanager != "" {
		config += fmt.Sprintf("alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}\n", p.Alertmanager)
	}
	return start(t, dir, []string{"prometheus"}, "Server is ready",
		"--config.file="+write(t, dir, "prometheus.yml", config),
		"--web.config.file="+write(t, dir, "web.yml", p.WebConfig),
		"--storage.tsdb.path="+filepath.Join(dir, "data"),
		"--rules.alert.resend-delay=1s")
}

// StartAlertmanager returns a server that notifies nobody. An alert with severity="critical"
// inhibits those with severity="warning" that have its value of the label "service".
func StartAlertmanager(t testing.TB) Server {
	t.Helper()
	const config = `
route: {receiver: nobody}
receivers: [{name: nobody}]
inhibit_rules: [{source_matchers: [severity="critical", service!=""], target_matchers: [severity="warning"], equal: [service]}]
`
	dir := t.TempDir()
	return start(t, dir, []string{"prometheus-alertmanager", "alertmanager"}, "Listening on",
		"--config.file="+write(t, dir, "alertmanager.yml", config),
		"--storage.path="+filepath.Join(dir, "data"),
		"--cluster.listen-address=")
}

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func find(t testing.TB, names []string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatalf("this test needs %s on PATH", strings.Join(names, " or "))
	return ""
}

// The server picks its own port and logs it, so that tests cannot collide.
var listening = regexp.MustCompile(`Listening on.* address=(127\.0\.0\.1:[1-9]\d*)\s`)

func start(t testing.TB, dir string, names []string, readyLine string, args ...string) Server {
	t.Helper()
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	process := exec.CommandContext(t.Context(), find(t, names), append(args, "--web.listen-address=127.0.0.1:0")...)
	process.Stdout, process.Stderr, process.SysProcAttr = log, log, diesWithParent()
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		_ = process.Wait()
		close(ended)
	}()
	t.Cleanup(func() { <-ended })
	for deadline := time.After(2 * time.Minute); ; {
		text, _ := os.ReadFile(log.Name())
		if match := listening.FindStringSubmatch(string(text)); match != nil && strings.Contains(string(text), readyLine) {
			return Server{Address: match[1], URL: "http://" + match[1]}
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		text, _ = os.ReadFile(log.Name())
		t.Fatalf("%s did not start:\n%s", names[0], text)
	}
}
