package wait

import (
	"errors"
	"testing"
	"time"

	"github.com/noderota/noderota/internal/cli/status"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/state/lock"
	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/turn"
	stored "github.com/noderota/noderota/internal/turn/history"
)

var now = time.Date(2030, 1, 10, 9, 0, 0, 0, time.UTC)

// idleNode is checked by its agent, and has booted that long ago: in a turn, or when it joined.
func idleNode(name string, ago time.Duration, rebooted bool) status.Sighting {
	s := status.Sighting{BootID: "boot", Stamp: node.Stamp{At: now, Boot: "boot"}, Record: turn.Record{Phase: turn.Idle}}
	s.Name, s.Ready, s.Phase, s.History.Boot.At = name, true, turn.Idle, now.Add(-ago)
	if rebooted {
		s.History.Entries = []stored.Entry{{Outcome: stored.Rebooted, Booted: now.Add(-ago), Ended: now.Add(-ago)}}
	}
	return s
}

func factsOf(t *testing.T, state lock.State, nodes ...status.Sighting) status.Facts {
	t.Helper()
	where := lease.Location{Namespace: "kube-system", Name: "noderota"}
	held, err := lease.WithState(nil, where, state)
	if err != nil {
		t.Fatal(err)
	}
	return status.Facts{Where: where, Lease: held, Nodes: nodes}
}

func TestARollHasSoakedOnlyIfEveryLookShowsThat(t *testing.T) {
	const day = 24 * time.Hour
	old, none := idleNode("a", 2*day, true), lock.State{}
	unhealthy, damaged := old, factsOf(t, none, old)
	unhealthy.Health.Fault, damaged.Lease.Annotations[lease.Annotation] = "dns crashes", "{"
	due := idleNode("b", 2*day, false)
	due.Requested, due.Phase, due.Record.Phase = true, turn.Waiting, turn.Waiting
	excluded := due
	excluded.Barred = "it has the label"
	looks := func(facts ...status.Facts) []status.Facts { return facts }
	for name, c := range map[string]struct {
		looks         []status.Facts
		ready, failed bool
	}{
		"the last reboot is old":        {looks(factsOf(t, none, old)), true, false},
		"a node is due":                 {looks(factsOf(t, none, old, due)), false, false},
		"it is excluded":                {looks(factsOf(t, none, old, excluded)), true, false},
		"so are all":                    {looks(factsOf(t, none, excluded)), false, false},
		"a node has joined since":       {looks(factsOf(t, none, old, idleNode("b", time.Hour, false))), true, false},
		"another reboot is young":       {looks(factsOf(t, none, old, idleNode("b", time.Hour, true))), false, false},
		"that node is then deleted":     {looks(factsOf(t, none, old, idleNode("b", time.Hour, true)), factsOf(t, none, old)), false, false},
		"the cluster is new":            {looks(factsOf(t, none, idleNode("a", time.Hour, false))), false, false},
		"a node was unhealthy just now": {looks(factsOf(t, none, unhealthy), factsOf(t, none, old)), false, false},
		"there is no node":              {looks(factsOf(t, none)), false, false},
		"the lock is damaged":           {looks(damaged), false, false},
		"a node may yet be lost":        {looks(factsOf(t, lock.State{Probation: []lock.Watched{{Node: "b"}}}, old)), false, false},
		"a node is lost":                {looks(factsOf(t, lock.State{Lost: []lock.Lost{{Node: "b"}}}, old)), false, true},
		"a holder has failed":           {looks(factsOf(t, lock.State{Holders: []lock.Holder{{Node: "a", Failure: "not back"}}}, old)), false, true},
	} {
		roll, state := Roll{Soaked: day}, State{}
		for _, facts := range c.looks {
			state = roll.judge(facts, nil, now)
		}
		if state.Ready != c.ready || state.Failed != c.failed {
			t.Errorf("%s: %+v", name, state)
		}
	}
	if state := new(Roll).judge(factsOf(t, none, old), errors.New("no route"), now); state.Ready || state.Failed {
		t.Errorf("in an outage: %+v", state)
	}
}
