package gate

import (
	"strings"
	"testing"

	"github.com/noderota/noderota/internal/turn"
)

func TestTheAdviceOnKuredTellsItsPodsFromItsLock(t *testing.T) {
	for subject, want := range map[string]string{"daemonset/kube-system/kured": "stop kured", "node-1": "let that node's turn end"} {
		if got := Advice(turn.Block{Gate: turn.GateKuredLock, Subject: subject}, "a"); !strings.HasPrefix(got, want) {
			t.Errorf("%s: %q", subject, got)
		}
	}
}
