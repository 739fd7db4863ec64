package labtest

import (
	"slices"
	"testing"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
)

// The real agent only looks on here, while the test does what it must never do.
func TestRefereeSeesEachBrokenPromise(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	l.create(lab.Pod("app", "a"))
	l.patchNode("b", `{"metadata":{"labels":{"team":"x"}}}`)
	f, err := fleet.Start(l.ctx, l.Lab, fleet.Options{Args: []string{"--dry-run"}})
	l.must(err)
	t.Cleanup(func() { _ = f.Close() })
	a, err := f.Add(l.ctx, "a")
	l.must(err)
	a.SetHabits(fleet.Habits{Reaction: fleet.Ignores})
	l.must(a.Host().Reboot(l.ctx))
	for _, node := range []string{"a", "b"} {
		l.patchNode(node, `{"metadata":{"annotations":{"noderota.io/turn":"{\"phase\":\"rebooting\"}"}},"spec":{"unschedulable":true}}`)
	}
	l.patchNode("a", `{"metadata":{"annotations":{"noderota.io/turn":null}},"spec":{"unschedulable":false}}`)
	l.patchNode("b", `{"metadata":{"annotations":{"noderota.io/turn":null},"labels":{"team":null}}}`)
	_, err = f.Referee.History()
	l.must(err)
	want := []string{
		"promise 1: a was rebooted without the lock",
		"promise 1: a was rebooted without a cordon",
		"promise 1: a was rebooted under pod app",
		"promise 3: [a b] are out at once, at --concurrency=1",
		"promise 5: a was uncordoned before it was Ready on a new boot",
		`promise 2: after its turn b has cordon "on", not absent`,
		`promise 2: after its turn b has label team absent, not "x"`,
	}
	if got := f.Faults(); !slices.Equal(got, want) {
		t.Errorf("the referee saw %q", got)
	}
}
