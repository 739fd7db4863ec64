package rota

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

func namesOf(nodes []node.Summary) string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return strings.Join(names, " ")
}

func TestQueue(t *testing.T) {
	zones := waiting("a:east", "b:west", "c:east", "d:west", "e:east")
	failed := holder("b")
	failed.Failure = "silent"
	for name, c := range map[string]struct {
		nodes       []node.Summary
		state       lock.State
		concurrency int
		want        string
	}{
		"one at a time goes by the wait":       {zones, lock.State{}, 1, "a b c d e"},
		"a free slot goes to the same zone":    {zones, lock.State{}, 2, "a c e b d"},
		"that of a holder first":               {zones, lock.State{Holders: []lock.Holder{holder("b")}}, 2, "d a c e"},
		"or that of a failed node":             {zones, lock.State{Holders: []lock.Holder{failed}}, 1, "d a c e"},
		"a head that will yield is not first":  {zones, lock.State{Head: lock.Head{Node: "d"}}, 1, "a b c d e"},
		"one that will not, is":                {zones, lock.State{Head: lock.Head{Node: "d", Passes: 1}}, 1, "d a b c e"},
		"an absent node is left out":           {zones, lock.State{Absent: []string{"a"}}, 1, "b c d e"},
		"a worker passes a control-plane node": {waiting("a::cp", "b::cp", "c"), lock.State{}, 2, "a c b"},
	} {
		rules := policy.Policy{Concurrency: c.concurrency, Gates: policy.Gates{TopologyKey: "zone"}}
		if got := namesOf(slices.Collect(Queue(c.state, c.nodes, rules))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestOrderPutsWhatCannotGoLast(t *testing.T) {
	nodes := waiting("dead", "excluded", "aside", "queued", "out")
	nodes[0].Ready, nodes[1].Barred, nodes[2].Aside, nodes[4].Phase = false, "label", true, turn.Draining
	if got, want := namesOf(Order(nodes, lock.State{}, nodes, policy.Policy{})), "out queued aside excluded dead"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAHolderRenewsFourTimesATTLAndAtOnceForAChange(t *testing.T) {
	held, changed, forEver := holder("a"), holder("a"), holder("a")
	changed.Deadline, changed.Renewed, forEver.TTL = noon.Add(time.Hour), noon.Add(time.Second), 0
	got := []time.Time{RenewAt(held, held), RenewAt(held, changed), RenewAt(forEver, forEver)}
	if want := []time.Time{noon.Add(15 * time.Second), changed.Renewed, {}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
