package rota

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) time.Time { return noon.Add(-d) }

// waiting gives nodes that have waited, the first the longest. A name may be followed by ":zone" or ":zone:cp".
func waiting(names ...string) (nodes []node.Summary) {
	for i, name := range names {
		parts := append(strings.Split(name, ":"), "", "")
		n := node.Summary{UID: types.UID(parts[0]), Ready: true, ControlPlane: parts[2] != "", Phase: turn.Waiting, QueuedSince: ago(time.Hour).Add(time.Duration(i))}
		n.Name, n.Labels = parts[0], map[string]string{"zone": parts[1]}
		nodes = append(nodes, n)
	}
	return nodes
}

func holder(name string) lock.Holder {
	return lock.Holder{Node: name, UID: types.UID(name), Kind: lock.Reboot, Renewed: noon, TTL: time.Minute}
}

func stopped(name turn.Gate, scope gate.Scope) *gate.Verdict {
	return &gate.Verdict{Stops: []gate.Stop{{Block: turn.Block{Gate: name, Subject: "x", Reason: "closed"}, Scope: scope}}}
}

// asB is three waiting nodes, seen by the second with every finding read and every gate open.
func asB() Facts {
	nodes := waiting("a", "b", "c")
	return Facts{
		Now: noon, Self: nodes[1], Policy: policy.Policy{Concurrency: 1}, Contends: true, Slot: holder("b"),
		Findings: Findings{Nodes: nodes, HasNodes: true, Gates: &gate.Verdict{}},
	}
}

func TestNext(t *testing.T) {
	head := func(f *Facts, name string, passes int) {
		f.Lock.Head = lock.Head{Node: name, Since: noon, Renewed: noon, Passes: passes}
	}
	seenFor := func(f *Facts, d time.Duration) { f.Memory = f.Memory.Seeing(f.Lock, ago(d)) }
	idle := func(f *Facts) {
		f.Contends, f.Self.Phase = false, turn.Idle
		for i := range f.Nodes {
			f.Nodes[i].Phase = turn.Idle
		}
	}
	silent := func(f *Facts) {
		h := holder("a")
		h.Renewed = ago(time.Hour)
		f.Lock.Put(h)
	}
	retire := func(f *Facts) { f.Slot.Kind = lock.Retire }
	for name, c := range map[string]struct {
		change func(*Facts)
		want   Action
		// head is the head of the queue in what is written.
		head string
	}{
		"an empty head is claimed":             {func(*Facts) {}, Claim, "b"},
		"but not by all at once":               {func(f *Facts) { f.Spread = 0.5 }, Wait, ""},
		"a live head is left alone":            {func(f *Facts) { head(f, "a", 0); f.Lock.Put(holder("c")); seenFor(f, time.Minute) }, Wait, ""},
		"not one that leaves a slot unused":    {func(f *Facts) { head(f, "a", 0); seenFor(f, unansweredLapse) }, Claim, "b"},
		"its successor may be slow too":        {func(f *Facts) { head(f, "a", 1); seenFor(f, time.Minute) }, Wait, ""},
		"a silent one is replaced":             {func(f *Facts) { head(f, "a", 0); seenFor(f, headLapse) }, Claim, "b"},
		"one that never answered, sooner":      {func(f *Facts) { f.Lock.Head.Node = "a"; seenFor(f, unansweredLapse) }, Claim, "b"},
		"its own clock says how long":          {func(f *Facts) { f.Lock.Head = lock.Head{Node: "a", Renewed: ago(time.Hour)} }, Wait, ""},
		"a watcher makes way at once":          {func(f *Facts) { head(f, "a", 0); f.Lock.Head.Watching = true }, Claim, "b"},
		"a live node strikes itself off":       {func(f *Facts) { f.Lock.Absent = []string{"b"} }, Answer, ""},
		"only the head reads the nodes":        {func(f *Facts) { head(f, "a", 0); f.Findings = Findings{} }, Wait, ""},
		"the head reads the nodes":             {func(f *Facts) { head(f, "b", 0); f.Findings = Findings{} }, ReadNodes, ""},
		"and then the gates":                   {func(f *Facts) { head(f, "b", 0); f.Gates = nil }, CheckGates, ""},
		"unreadable nodes let nobody go":       {func(f *Facts) { head(f, "b", 1); f.NodesErr = errors.New("down") }, Wait, ""},
		"the head lets a longer wait go first": {func(f *Facts) { head(f, "b", 0) }, HandOver, "a"},
		"unless it was chosen over that":       {func(f *Facts) { head(f, "b", 1) }, Take, "a"},
		"a turn is not retaken at once":        {func(f *Facts) { head(f, "b", 1); f.Memory.RolledBackAt = noon }, Wait, ""},

		"a gate for all keeps the queue as it is": {func(f *Facts) { head(f, "b", 0); f.Gates = stopped(turn.GateAlerts, gate.Everyone) }, Wait, ""},
		"and is passed on once it is announced": {func(f *Facts) {
			head(f, "b", 0)
			f.Gates = stopped(turn.GateAlerts, gate.Everyone)
			f.Self.Blocked = f.Gates.Block()
		}, Renew, "b"},
		"a gate of its own lets others pass":  {func(f *Facts) { head(f, "b", 0); f.Gates = stopped(turn.GateQuorum, gate.ThisNode) }, GiveWay, ""},
		"slowly, if nobody can go":            {func(f *Facts) { head(f, "b", quickPasses); f.Gates = stopped(turn.GateQuorum, gate.ThisNode) }, Wait, ""},
		"a conflict costs no back-off":        {func(f *Facts) { head(f, "b", 0); f.Gates = stopped(turn.GateTopology, gate.Conflicts) }, HandOver, "a"},
		"a head that stands aside hands over": {func(f *Facts) { head(f, "b", 0); f.Contends = false }, HandOver, "a"},
		"slowly, if other clocks may show its window open": {func(f *Facts) {
			head(f, "b", quickPasses)
			f.Contends, f.Self.Aside, f.Self.Blocked.Gate = false, true, turn.GateWindow
		}, Wait, ""},
		"at once, if no node can take it for a contender": {func(f *Facts) {
			head(f, "b", quickPasses)
			f.Contends, f.Self.Aside, f.Self.Blocked.Gate = false, true, turn.GateBlockingPod
		}, HandOver, "a"},

		"a silent holder is written off": {func(f *Facts) { head(f, "b", 0); silent(f); seenFor(f, time.Minute) }, MarkFailed, "b"},
		"not on its timestamps alone":    {func(f *Facts) { head(f, "b", 0); silent(f); f.Gates = stopped(turn.GateLock, gate.Everyone) }, Wait, ""},
		"a missing holder is looked up":  {func(f *Facts) { head(f, "b", 0); f.Lock.Put(holder("z")) }, FetchNode, ""},
		"and then loses its slot": {func(f *Facts) {
			head(f, "b", 0)
			f.Lock.Put(holder("z"))
			f.Fetched = []node.Summary{node.Deleted("z")}
		}, MarkFailed, "b"},
		"an idle node leaves a live holder alone": {func(f *Facts) { idle(f); f.Lock.Put(holder("a")) }, Wait, ""},
		"and looks after a silent one":            {func(f *Facts) { idle(f); silent(f); seenFor(f, time.Minute) }, Claim, "b"},

		"a retirement waits behind the head":      {func(f *Facts) { retire(f); head(f, "a", 0) }, Wait, ""},
		"and behind a longer wait":                {func(f *Facts) { retire(f); head(f, "drain/b", 0) }, HandOver, "a"},
		"it goes when it is handed to":            {func(f *Facts) { retire(f); head(f, "drain/b", 1) }, Take, "a"},
		"it passes a head that alerts hold":       {func(f *Facts) { retire(f); head(f, "a", 0); f.Lock.Head.Blocked.Gate = turn.GateAlerts }, Take, "a"},
		"it keeps its slot from node to node":     {func(f *Facts) { retire(f); head(f, "a", 0); f.MovesSlot = true }, Take, "a"},
		"it queues for a full lock":               {func(f *Facts) { retire(f); f.Gates = stopped(turn.GateLock, gate.Everyone) }, Claim, "drain/b"},
		"but holds nobody up for its own quorum":  {func(f *Facts) { retire(f); head(f, "drain/b", 1); f.Gates = stopped(turn.GateQuorum, gate.Everyone) }, HandOver, "a"},
		"its node's agent does not answer for it": {func(f *Facts) { head(f, "drain/b", 1); f.Contends = false }, Wait, ""},
		"an agent hands over to it":               {func(f *Facts) { head(f, "b", 0); f.Nodes[0].Phase, f.Nodes[0].RetirementQueued = turn.Idle, true }, HandOver, "drain/a"},
	} {
		f := asB()
		c.change(&f)
		f.Memory = f.Memory.Seeing(f.Lock, f.Now)
		before := fmt.Sprint(f.Lock)
		got := Next(f)
		if got.Action != c.want || got.Lock.Head.Node != c.head || got.Lock.Holds("b") != (c.want == Take) {
			t.Errorf("%s: got %+v, want %q with head %q", name, got, c.want, c.head)
		}
		if got.Action == Wait && f.Contends && (got.Block.Reason == "" || !got.WakeAt.After(noon)) {
			t.Errorf("%s: the wait has no reason or no end: %+v", name, got)
		}
		if fmt.Sprint(f.Lock) != before {
			t.Errorf("%s: Next changed its facts", name)
		}
	}
}
