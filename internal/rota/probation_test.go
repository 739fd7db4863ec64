package rota

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
)

func TestWhatBecomesOfARebootedNode(t *testing.T) {
	onProbation := func(f *Facts, fault string) {
		f.Nodes[0].Phase, f.Nodes[0].Health = turn.Idle, node.Health{Booted: ago(time.Minute), ProbationUntil: noon.Add(time.Hour), Fault: fault}
		f.Lock.Watch(lock.WatchedFor(f.Nodes[0]))
	}
	knownFor := func(f *Facts, d time.Duration, reported lock.Report) {
		onProbation(f, node.NotReady)
		entry := &f.Lock.Probation[0]
		entry.Fault, entry.FaultSince, entry.Reported = node.NotReady, ago(d), reported
	}
	rebooting := func(f *Facts) {
		h := holder("a")
		h.Boot.ID, h.Deadline = "old", noon.Add(time.Hour)
		f.Lock.Put(h)
	}
	deleted := func(f *Facts) { f.Nodes = f.Nodes[1:] }
	for name, c := range map[string]struct {
		change func(*Facts)
		// want is the notices, then the entries in the lock.
		want string
	}{
		"a healthy one needs no write":                  {func(f *Facts) { onProbation(f, "") }, "no write"},
		"a fault is written at once":                    {func(f *Facts) { onProbation(f, node.NotReady) }, "[] unhealthy"},
		"and told when it lasts":                        {func(f *Facts) { knownFor(f, time.Minute, "") }, "[unhealthy] unhealthy"},
		"once":                                          {func(f *Facts) { knownFor(f, time.Minute, lock.ReportedUnhealthy) }, "no write"},
		"and again past the recovery timeout":           {func(f *Facts) { knownFor(f, time.Hour, lock.ReportedUnhealthy) }, "[failed] unhealthy"},
		"its end is told too":                           {func(f *Facts) { knownFor(f, time.Minute, lock.ReportedUnhealthy); f.Nodes[0].Health.Fault = "" }, "[well] watched"},
		"deleted before its recovery, it is lost":       {func(f *Facts) { rebooting(f); deleted(f) }, "[lost] lost"},
		"also if another takes its name":                {func(f *Facts) { rebooting(f); f.Nodes[0].UID = "new" }, "[lost] lost"},
		"not if it was being removed":                   {func(f *Facts) { rebooting(f); f.Lock.Holders[0].Dismissed = true; deleted(f) }, "[]"},
		"nor before its reboot":                         {func(f *Facts) { f.Lock.Put(holder("a")); deleted(f) }, "[]"},
		"deleted while unhealthy, it is lost":           {func(f *Facts) { knownFor(f, time.Second, ""); deleted(f) }, "[lost] lost"},
		"unless a later one is healthy":                 {func(f *Facts) { knownFor(f, time.Second, ""); f.Nodes[2].Health.Booted = noon; deleted(f) }, "[]"},
		"or an autoscaler had tainted it":               {func(f *Facts) { knownFor(f, time.Second, ""); f.Nodes[0].Dismissed = true }, "[]"},
		"a healthy one's agent gets a moment to say so": {func(f *Facts) { onProbation(f, ""); deleted(f) }, "[] watched"},
		"and if it does not, it went down unseen":       {func(f *Facts) { onProbation(f, ""); f.Lock.Probation[0].GoneAt = ago(farewell); deleted(f) }, "[lost] lost"},
		"an agent that has yet to see its own deletion does not deny it": {func(f *Facts) {
			f.Self.Health = node.Health{Booted: ago(time.Minute), ProbationUntil: noon.Add(time.Hour)}
			gone := lock.WatchedFor(f.Self)
			gone.GoneAt, f.Lock.Head.Node = noon, "a"
			f.Lock.Watch(gone)
		}, "no write"},
		"a later node's probation forgets a loss": {func(f *Facts) {
			f.Lock.Lose(lock.Lost{Node: "z", At: ago(time.Hour)})
			f.Self.Health, f.Memory = node.Health{Booted: noon, Proven: true}, f.Memory.Proving(f.Lock, false)
		}, "[]"},
		"not one that was over before it, by a clock that is ahead": {func(f *Facts) {
			f.Lock.Lose(lock.Lost{Node: "z", At: ago(time.Minute)})
			f.Self.Health, f.Memory = node.Health{Booted: noon, Proven: true}, f.Memory.Proving(f.Lock, true)
		}, "no write"},
		"an earlier node's does not": {func(f *Facts) {
			f.Lock.Lose(lock.Lost{Node: "z", At: noon})
			f.Self.Health, f.Memory = node.Health{Booted: ago(time.Hour), Proven: true}, f.Memory.Proving(f.Lock, false)
		}, "no write"},
	} {
		f := asB()
		f.Lock.Head, f.RecoveryTimeout = lock.Head{Node: "b", Since: noon, Renewed: noon}, 15*time.Minute
		f.Gates = stopped(turn.GateProbation, gate.Everyone)
		c.change(&f)
		f.Memory = f.Memory.Seeing(f.Lock, noon)
		step, _ := Decide(f, fetcher{f.Nodes})
		if got := describe(step); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

type fetcher struct{ nodes []node.Summary }

func (f fetcher) Nodes() ([]node.Summary, error) { return f.nodes, nil }
func (fetcher) CheckGates() gate.Verdict         { return gate.Verdict{} }

func (f fetcher) FetchNode(name string) (node.Summary, error) {
	if f.nodes[0].Name == name {
		return f.nodes[0], nil
	}
	return node.Deleted(name), nil
}

func describe(step Step) string {
	if step.Action == Wait {
		return "no write"
	}
	var notices []string
	for _, notice := range step.Notices {
		notices = append(notices, []string{"failed", "unhealthy", "well", "lost"}[notice.Kind])
	}
	text := fmt.Sprint(notices)
	for _, entry := range step.Lock.Probation {
		text += map[bool]string{true: " unhealthy", false: " watched"}[entry.Fault != ""]
	}
	return text + strings.Repeat(" lost", len(step.Lock.Lost))
}

func (fetcher) CheckOther(node.Summary) gate.Verdict { return gate.Verdict{} }
