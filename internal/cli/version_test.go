package cli

import (
	"encoding/json"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

func TestVersionComesFromTheStampOrElseTheModule(t *testing.T) {
	module := func(version string) *debug.BuildInfo { return &debug.BuildInfo{Main: debug.Module{Version: version}} }
	for name, c := range map[string]struct {
		stamped string
		build   *debug.BuildInfo
		want    string
	}{
		"a release":     {"1.2.3", module("v1.0.0"), "1.2.3"},
		"go install":    {"", module("v1.0.0"), "1.0.0"},
		"go run":        {"", module("(devel)"), "unknown"},
		"no build info": {"", nil, "unknown"},
	} {
		if got := versionOf(c.stamped, c.build); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestVersionPrintsJSON(t *testing.T) {
	var stdout, stderr strings.Builder
	if code := Run(t.Context(), Process{Args: []string{"noderota", "version", "-o", "json"}, Stdout: &stdout, Stderr: &stderr}); code != exitOK {
		t.Fatalf("exit code %d: %s", code, stderr.String())
	}
	var facts buildFacts
	if err := json.Unmarshal([]byte(stdout.String()), &facts); err != nil || facts.Go != runtime.Version() {
		t.Errorf("got %q: %v", stdout.String(), err)
	}
}
