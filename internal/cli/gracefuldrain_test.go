package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGracefulDrainNamesABadSetting(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	const unused = `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]}`
	if err := os.WriteFile(kubeconfig, []byte(unused), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, argument := range []string{
		"--delay=soon", "--delay=30", "--delay=-1s", "--delay=11m", "--leave-timeout=15m", "--surge-timeout=0", "--certificate-lifetime=1s",
		"--port=70000", "--log-format=xml", "--webhook-configuration=", "--pod-name=a b",
	} {
		var stdout, stderr strings.Builder
		args := []string{"noderota", "graceful-drain", "--host=127.0.0.1", "--pod-name=replica", "--kubeconfig=" + kubeconfig, argument}
		code := Run(t.Context(), Process{Args: args, Stdout: &stdout, Stderr: &stderr})
		flag, _, _ := strings.Cut(argument, "=")
		if code != exitUsage || !strings.Contains(stderr.String(), flag) || strings.Count(stderr.String(), "\n") != 1 {
			t.Errorf("%s: exit code %d, %q", argument, code, stderr.String())
		}
	}
}
