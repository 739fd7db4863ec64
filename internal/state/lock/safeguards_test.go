package lock

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/turn"
)

func TestALockThatHasGoneBackGetsItsSafeguardsAgain(t *testing.T) {
	at := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	backup := State{Offers: []Offer{{Node: "a"}}}.Following(State{})
	halted := State{
		Pauses: []Pause{{Since: at, Reason: "an incident"}}, Lost: []Lost{{Node: "b", At: at}}, Holders: []Holder{{Node: "c", UID: "c", GoneAt: at}, {Node: "d"}},
	}.Following(backup)
	copied := ParseSafeguards(halted.Safeguards().Encode())
	if resumed := (State{}).Following(halted); halted.Predates(copied) || resumed.Predates(copied) {
		t.Error("a copy would undo a later change")
	}
	for name, state := range map[string]State{"deleted": {}, "restored": backup} {
		if !state.Predates(copied) {
			t.Errorf("the %s lock passes as current", name)
		}
		state.Recover(copied)
		if len(state.ActivePauses(at)) != 1 || len(state.Lost) != 1 || !state.Holds("c") || state.Holds("d") || len(state.Offers) > 0 || state.Predates(copied) {
			t.Errorf("the %s lock became %+v", name, state)
		}
	}
}

func TestALockThatWasMendedFromAnOldCopyGivesWayToTheNewer(t *testing.T) {
	once := State{Lost: []Lost{{Node: "a"}}}.Following(State{})
	twice := State{Lost: []Lost{{Node: "a"}, {Node: "b"}}}.Following(once)
	var mended State
	mended.Recover(once.Safeguards())
	if mended = mended.Following(State{}); !mended.Predates(twice.Safeguards()) || mended.Predates(once.Safeguards()) {
		t.Errorf("the lock became %+v", mended)
	}
}

func TestARestoredSlotIsNotReleasedASecondTime(t *testing.T) {
	at := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	newer := State{Probation: []Watched{{Node: "ended", Booted: at}, {Node: "again", Booted: at}}}
	restored := State{Holders: []Holder{{Node: "ended", Kind: Reboot, Since: at.Add(-time.Minute)}, {Node: "again", Kind: Reboot, Since: at.Add(time.Minute)}}}
	if restored.RecoverTrials(newer); restored.Holds("ended") || !restored.Holds("again") {
		t.Errorf("the holders are %+v", restored.Holders)
	}
}

func TestANodeThatIsBackKeepsItsSlotThroughARestore(t *testing.T) {
	back := Holder{Node: "back", Kind: Reboot}
	back.Boot.ID = "old"
	var restored State
	if restored.RecoverTrials(State{Holders: []Holder{back, {Node: "draining", Kind: Reboot}}}); !restored.Holds("back") || restored.Holds("draining") {
		t.Errorf("the holders are %+v", restored.Holders)
	}
}

func FuzzSafeguards(f *testing.F) {
	f.Add(`{"edition":1,"pauses":[{"reason":"x","since":"2030-01-07T12:04:00Z"}],"lost":[{"node":"a"}]}`)
	f.Add("{")
	f.Fuzz(func(t *testing.T, text string) {
		if once := ParseSafeguards(text).Encode(); ParseSafeguards(once).Encode() != once {
			t.Errorf("%q changes each time that it is copied", text)
		}
	})
}

func TestARebuiltSlotKeepsItsPool(t *testing.T) {
	n := &corev1.Node{}
	if err := node.Apply(n, func(d *node.Draft) { d.Record.Phase, d.Record.Terms.Pool = turn.Cordoning, "db" }); err != nil {
		t.Fatal(err)
	}
	if h := Recovered(n, noon, time.Hour); h.Pool != "db" {
		t.Errorf("got %+v", h)
	}
}

func TestARebuiltSlotIsNoYoungerThanItsTurnByTheNodesOwnClock(t *testing.T) {
	at, n := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC), &corev1.Node{}
	if err := node.Apply(n, func(d *node.Draft) { d.Record.Phase, d.Record.Since = turn.Rebooting, at }); err != nil {
		t.Fatal(err)
	}
	if h := Recovered(n, at.Add(time.Minute), time.Hour); !h.Since.Equal(at) {
		t.Errorf("it began at %s", h.Since)
	}
}
