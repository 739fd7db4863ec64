package rota

import (
	"testing"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

func TestAHeldNodeFailsOnlyIfItDoesNotReturnFromItsRelease(t *testing.T) {
	start := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	self, held := node.Summary{UID: "1", Ready: true, Phase: turn.Idle}, node.Summary{UID: "2", Phase: turn.Held, Hold: true}
	self.Name, held.Name = "a", "b"
	f := Facts{Self: self, Policy: policy.Policy{Timing: policy.Timing{RebootTimeout: time.Hour}}}
	f.Lock.Holders = []lock.Holder{{Node: "b", UID: "2", Kind: lock.Reboot, Renewed: start, Hold: true, Held: true, HeldUntil: start.Add(time.Hour)}}
	// after lets an idle agent do all that it would at that time.
	after := func(passed time.Duration) (told []NoticeKind) {
		f.Now, f.Nodes, f.HasNodes = start.Add(passed), []node.Summary{self, held}, true
		for {
			f.Memory = f.Memory.Seeing(f.Lock, f.Now)
			step := Next(f)
			if step.Action == Wait {
				return told
			}
			for _, notice := range step.Notices {
				told = append(told, notice.Kind)
			}
			f.Lock = step.Lock
		}
	}
	expect := func(passed time.Duration, want ...NoticeKind) {
		t.Helper()
		if got := after(passed); len(got) != len(want) || (len(got) > 0 && got[0] != want[0]) {
			t.Errorf("after %s: told %v, want %v", passed, got, want)
		}
	}
	expect(time.Minute)
	expect(2*time.Hour, IsHeldTooLong)
	expect(100 * time.Hour)
	held.Released = true
	expect(101 * time.Hour)
	held.Released = false
	expect(101*time.Hour + time.Minute)
	expect(103 * time.Hour)
	held.Released = true
	expect(104 * time.Hour)
	expect(106*time.Hour, HasFailed)
}
