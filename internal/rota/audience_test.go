package rota

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

func quietLock() lock.State {
	return lock.State{Head: lock.Head{Node: "head"}, Audience: lock.Audience{Size: 1000, Since: noon, Sentries: []string{"sentry"}, Wanted: 1}}
}

func TestWhoHearsAChangeOfTheLock(t *testing.T) {
	failed := holder("a")
	failed.Failure = "gone"
	for name, c := range map[string]struct {
		change func(*lock.State)
		want   lock.Attention
	}{
		"a slot is taken":       {func(s *lock.State) { s.Put(holder("a")) }, lock.Close},
		"the head hands over":   {func(s *lock.State) { s.HandOver("next", noon, nil) }, lock.Close},
		"the queue has no head": {func(s *lock.State) { s.HandOver("", noon, nil) }, lock.Contending},
		"the head only watches": {func(s *lock.State) { s.Head.Watching = true }, lock.Contending},
		"the roll is called":    {func(s *lock.State) { s.Call([]string{"a"}, noon) }, lock.Contending},
		"a node fails":          {func(s *lock.State) { s.Put(failed) }, lock.Idle},
		"a node is lost":        {func(s *lock.State) { s.Lost = []lock.Lost{{Node: "a"}} }, lock.Idle},
		"a pause begins":        {func(s *lock.State) { s.Pause.Since = noon }, lock.Idle},
		"a pool is paused":      {func(s *lock.State) { s.Pauses = []lock.Pause{{Pool: "db"}} }, lock.Idle},
		"kured's lock stops a pool": {func(s *lock.State) {
			s.Report("db", turn.Block{Gate: turn.GateKuredLock, Subject: "a", Reason: "held"})
		}, lock.Idle},
		"alerts stop a pool":    {func(s *lock.State) { s.Report("db", turn.Block{Gate: turn.GateAlerts, Reason: "firing"}) }, lock.Close},
		"a sentry is missing":   {func(s *lock.State) { s.Audience.Sentries = nil }, lock.Idle},
		"the audience is ended": {func(s *lock.State) { s.Audience = lock.Audience{} }, lock.Idle},
	} {
		after := quietLock()
		c.change(&after)
		if got := after.Reach(quietLock()); got != c.want {
			t.Errorf("%s: it reaches attention %d, want %d", name, got, c.want)
		}
	}
}

func TestWhoListensClosely(t *testing.T) {
	// shareOfTime is for how much of its round the node hears every change.
	shareOfTime := func(state lock.State, self node.Summary) float64 {
		const steps = 6000
		listening := 0
		for i := range steps {
			if attention, _ := Attention(state, self, policy.Policy{}, 0.3, noon.Add(time.Duration(i)*10*time.Second)); attention == lock.Close {
				listening++
			}
		}
		return float64(listening) / steps
	}
	for name, c := range map[string]struct {
		node        string
		phase       turn.Phase
		change      func(*lock.State)
		least, most float64
	}{
		"the head":                          {"head", turn.Waiting, func(*lock.State) {}, 1, 1},
		"a sentry":                          {"sentry", turn.Idle, func(*lock.State) {}, 1, 1},
		"a holder":                          {"a", turn.Waiting, func(s *lock.State) { s.Put(holder("a")) }, 1, 1},
		"a node whose slot is gone":         {"a", turn.Draining, func(*lock.State) {}, 1, 1},
		"an idle node":                      {"a", turn.Idle, func(*lock.State) {}, 0, 0},
		"a waiting node, now and then":      {"a", turn.Waiting, func(*lock.State) {}, 0.001, 0.003},
		"an idle node that reports a pause": {"a", turn.Idle, func(s *lock.State) { s.Pause.Since = noon }, 0.001, 0.003},
	} {
		state, self := quietLock(), waiting(c.node)[0]
		c.change(&state)
		self.Phase = c.phase
		if got := shareOfTime(state, self); got < c.least || got > c.most {
			t.Errorf("%s listens for %v of the time, want %v to %v", name, got, c.least, c.most)
		}
	}
}

func TestWhoStaysASentry(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Facts)
		want   string
	}{
		"all that are in service":  {func(*Facts) {}, "a c d of 3"},
		"not one that is NotReady": {func(f *Facts) { f.Nodes[0].Ready = false }, "c d of 3"},
		"nor one that is deleted":  {func(f *Facts) { f.Nodes = f.Nodes[1:] }, "c d of 3"},
		"one that is in its turn":  {func(f *Facts) { f.Lock.Put(holder("a")) }, "c d a of 3"},
		"unless most are":          {func(f *Facts) { f.Lock.Put(holder("a")); f.Lock.Put(holder("c")) }, "d of 3"},
		"none after a day":         {func(f *Facts) { f.Now = noon.Add(25 * time.Hour) }, " of 3"},
		"none in a small cluster":  {func(f *Facts) { f.Quieting.FromNodes = 6 }, " of 0"},
		"none beside an old agent": {func(f *Facts) { f.Nodes[4].Lock = "" }, " of 0"},
	} {
		f := asB()
		f.Nodes, f.Quieting = waiting("a", "b", "c", "d", "e"), Quieting{FromNodes: 4, Sentries: 3}
		for i := range f.Nodes {
			f.Nodes[i].Lock = "kube-system/noderota"
		}
		f.Lock.Audience = lock.Audience{Since: noon, Sentries: []string{"a", "c", "d"}, Wanted: 3}
		c.change(&f)
		after := audienceAfter(f, f.Lock)
		if got := fmt.Sprint(strings.Join(after.Sentries, " "), " of ", after.Wanted); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOneRollCallFindsAllAbsentNodes(t *testing.T) {
	f := asB()
	f.Nodes = waiting("a", "gone", "b", "also-gone", "live")
	f.Self, f.Lock.Head.Node = f.Nodes[2], "a"
	f.Lock.Claim("b", noon, false)
	step := Next(f)
	if step.Action != CallRoll {
		t.Fatalf("after a silent head: %+v", step)
	}
	f.Lock, f.Self = step.Lock, f.Nodes[4]
	f.Memory = f.Memory.Seeing(f.Lock, noon)
	if step = Next(f); step.Action != Answer {
		t.Fatalf("a live node that was called: %+v", step)
	}
	for name, want := range map[string]bool{"a": true, "gone": true, "also-gone": true, "b": false, "live": false} {
		if early, late := step.Lock.IsAbsent(name, noon), step.Lock.IsAbsent(name, step.Lock.AnswersDueAt()); early || late != want {
			t.Errorf("%s is absent at once: %t, and when the answers are due: %t", name, early, late)
		}
	}
}

func TestWhichChangesOfTheLockConcernAHolder(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*lock.State)
		same   bool
	}{
		"another node takes a slot": {func(s *lock.State) { s.Put(holder("b")); s.HandOver("c", noon, nil) }, true},
		"its slot is gone":          {func(s *lock.State) { s.Release("a") }, false},
		"it is written off":         {func(s *lock.State) { s.Expire(noon.Add(time.Hour)) }, false},
		"a pause begins":            {func(s *lock.State) { s.Pause.Since = noon }, false},
		"its pool is paused":        {func(s *lock.State) { s.Pauses = []lock.Pause{{Pool: "db"}} }, false},
	} {
		before := lock.State{Holders: []lock.Holder{holder("a")}}
		after := before.Clone()
		if c.change(&after); after.IsSameFor("a", before) != c.same {
			t.Errorf("%s: the same is %t", name, !c.same)
		}
	}
}
