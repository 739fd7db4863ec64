package labtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// chartManifest renders the chart as deploy/noderota.yaml is rendered, but with these values, and returns the file.
// As a fleet's Manifest, it gives the agents the arguments and the rights that the values ask for.
func (l *testLab) chartManifest(values string) string {
	l.t.Helper()
	helm := exec.CommandContext(l.ctx, "helm", "template", "noderota", "../../charts/noderota", "--namespace=kube-system", "--no-hooks", "--values=-")
	helm.Stdin = strings.NewReader(values)
	path := filepath.Join(l.t.TempDir(), "noderota.yaml")
	l.must(os.WriteFile(path, []byte(l.succeeds(helm)), 0o600))
	return path
}
