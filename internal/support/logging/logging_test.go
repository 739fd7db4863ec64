package logging

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"k8s.io/klog/v2"
)

func TestKlogLinesBecomeJSON(t *testing.T) {
	var out bytes.Buffer
	CaptureKlog(New(&out, JSON))
	defer klog.ClearLogger()
	klog.Background().V(4).Info("request body")
	klog.ErrorS(errors.New("refused"), "watch failed", "resource", "nodes")
	var line map[string]string
	if err := json.Unmarshal(out.Bytes(), &line); err != nil {
		t.Fatalf("%q: %v", out.String(), err)
	}
	if line["msg"] != "watch failed" || line["level"] != "error" || line["error"] != "refused" || line["resource"] != "nodes" {
		t.Errorf("got %v", line)
	}
}

func TestATextEntryIsOneLine(t *testing.T) {
	var out bytes.Buffer
	New(&out, Text).Info("first\nsecond")
	if got := out.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, `level=info msg="first\nsecond"`) {
		t.Errorf("got %q", got)
	}
}
