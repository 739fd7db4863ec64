package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWaitAndPrepullRefuseBadUsageBeforeAnyRequest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a request was sent: %s", r.URL) }))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	content := "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: '" + server.URL + "'}}]}"
	if err := os.WriteFile(kubeconfig, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"wait":                           "KIND/NAME",
		"wait web":                       `"web" is not KIND/NAME`,
		"wait job/x":                     `unknown kind "job"`,
		"wait deploy/a db":               `"db" is not KIND/NAME`,
		"wait deploy/a -n a_b":           "not a valid namespace",
		"wait deploy/a -l app=a":         "--selector: takes kinds",
		"wait -l app==(":                 "--selector:",
		"wait deploy/a -A":               "--all-namespaces",
		"wait deploy/a --timeout=-1s":    "--timeout",
		"wait deploy/a --timeout=5":      "--timeout",
		"wait deploy/a -o yaml":          "want text or json",
		"prepull":                        "name the images",
		"prepull Web:1":                  `"Web:1" is not an image name`,
		"prepull https://host/web":       "is not an image name",
		"prepull a --timeout=0":          "--timeout",
		"prepull a -l ==":                "--selector:",
		"prepull a --tolerate=gpu:Never": "--tolerate:",
		"prepull a --pull-policy=never":  "--pull-policy:",
		"prepull a --idle-image=$(id)":   "--idle-image:",
		"prepull a --pod-template={}":    "--pod-template:",
		"prepull --pod-template={}":      "--pod-template: has no containers",
		"prepull --from=web":             "--from:",
		"prepull --from=ds/a --job=j":    "--job:",

		"prepull --from=ds/a --pull-secret=s":     "--pull-secret:",
		"wait validatingwebhookconfiguration/a/b": "not a valid name",
	} {
		var stdout, stderr strings.Builder
		code := Run(t.Context(), Process{Args: strings.Fields("noderota " + line), Env: []string{"KUBECONFIG=" + kubeconfig}, Stdout: &stdout, Stderr: &stderr})
		if got := stderr.String(); code != exitUsage || !strings.Contains(got, want) || strings.Count(got, "\n") != 1 || stdout.Len() > 0 {
			t.Errorf("%s: exit code %d and %q, want one line with %q", line, code, got, want)
		}
	}
}
