package turn

import (
	"strings"
	"testing"
	"time"
)

var (
	noon      = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	oldBoot   = Boot{ID: "old", InitStarted: 1}
	passed    = Finding{Result: Clear}
	heldByPDB = Finding{Held, Block{Gate: GateDrain, Subject: "db/primary", Reason: "budget db allows none"}}
	short     = Finding{Held, Block{Gate: GateQuorum, Subject: "web", Reason: "web has none elsewhere"}}
	closed    = Block{Gate: GateWindow, Reason: "the window is closed"}
	paused    = Block{Gate: GatePause, Reason: "paused"}
)

// in gives the facts of a healthy turn that has just reached the phase.
func in(phase Phase) Facts {
	f := Facts{
		Now: noon, Record: Record{Phase: phase, Since: noon, Drain: Drain{Started: noon}},
		Sentinel: true, HoldsLock: phase.IsOut(), Cordoned: phase.IsOut() && phase != Cordoning,
		Boot: oldBoot, NodeBootID: oldBoot.ID, Ready: true, Heartbeat: noon, Findings: Findings{Inventory: &Inventory{}},
	}
	if phase == Rebooting || phase == Recovering || phase == Failed {
		f.Record.Reboot, f.Record.Deadline = Reboot{From: oldBoot, Heartbeat: noon}, noon.Add(time.Hour)
	}
	if phase == Recovering {
		f.Record.Recovery.Booted, f.Boot.ID, f.NodeBootID, f.Sentinel = true, "new", "new", false
	}
	return f
}

func TestNext(t *testing.T) {
	late := noon.Add(2 * time.Hour)
	timedOut := func(f *Facts) { f.Settings.DrainTimeout, f.Now, f.Drain = time.Minute, late, heldByPDB }
	uncordoned := func(f *Facts) { f.Record.Recovery.Uncordoned = true }
	for name, c := range map[string]struct {
		phase   Phase
		change  func(*Facts)
		want    Action
		setback bool
	}{
		"another host's Node is never touched": {Draining, func(f *Facts) { f.NodeBootID = "other" }, HandsOff, false},

		"an idle node frees a slot that it still has":   {Idle, func(f *Facts) { f.HoldsLock = true }, Release, false},
		"a request makes a node due":                    {Idle, func(f *Facts) { f.Sentinel, f.Request, f.OwnGates = false, new(""), passed }, Enqueue, false},
		"a node that is no longer due leaves the queue": {Waiting, func(f *Facts) { f.Sentinel = false }, Dequeue, false},
		"a reboot loop keeps a node aside":              {Waiting, func(f *Facts) { f.Record.Queue = LoopQueue(noon, time.Hour) }, StandAside, false},
		"a request overrides the loop guard": {Waiting, func(f *Facts) {
			f.Record.Queue, f.Request, f.OwnGates = LoopQueue(noon, time.Hour), new(""), passed
		}, Contend, false},
		"a request does not override a back-off": {Waiting, func(f *Facts) { f.Record.Queue.SetBack(noon, heldByPDB.Block); f.Request = new("") }, StandAside, false},
		"a holder begins":                        {Waiting, func(f *Facts) { f.HoldsLock, f.OwnGates = true, passed }, Begin, false},
		"a holder does not begin in a pause":     {Waiting, func(f *Facts) { f.HoldsLock, f.OwnGates, f.Interruption = true, passed, paused }, Release, false},

		"the gates are checked again before the cordon":    {Cordoning, func(*Facts) {}, CheckAllGates, false},
		"the drain delay comes before that check":          {Cordoning, func(f *Facts) { f.Settings.DrainDelay = time.Minute }, Wait, false},
		"a turn given up before the cordon has no setback": {Cordoning, func(f *Facts) { f.AllGates = short }, RollBack, false},

		"a finished drain still needs its quorum": {Draining, func(f *Facts) { f.Drain, f.LastGates = passed, short }, Wait, false},
		"a finished drain with quorum reboots":    {Draining, func(f *Facts) { f.Drain, f.LastGates = passed, passed }, RecordReboot, false},
		"a drain has no time limit by default":    {Draining, func(f *Facts) { f.Drain, f.Now = heldByPDB, late }, Wait, false},
		"a drain that times out is a setback":     {Draining, timedOut, RollBack, true},
		"force overrides a drain that timed out":  {Draining, func(f *Facts) { timedOut(f); f.Settings.ForceReboot = true }, EndDrain, false},
		"force does not override a short quorum": {Draining, func(f *Facts) {
			timedOut(f)
			f.Settings.ForceReboot, f.Drain, f.Record.Drain.QuorumShortSince = true, short, noon
		}, Wait, false},
		"a drain that quorum held gets its time":     {Draining, func(f *Facts) { timedOut(f); f.Settings.ForceReboot, f.Record.Drain.QuorumShortSince = true, noon }, RestartDrain, false},
		"force does not override a closed window":    {Draining, func(f *Facts) { f.Record.Drain.Forced, f.LastGates, f.Interruption = "x", passed, closed }, RollBack, false},
		"force does not override a missing cordon":   {Draining, func(f *Facts) { f.Record.Drain.Forced, f.LastGates, f.Cordoned = "x", passed, false }, RollBack, true},
		"a node that was written off does not go on": {Draining, func(f *Facts) { f.WrittenOff = true }, RollBack, false},
		"a node is drained again after the reboot delay": {Draining, func(f *Facts) {
			f.Settings.RebootDelay, f.Record.Drain.Ended, f.Now = time.Minute, noon, late
		}, DrainOnce, false},

		"a pause before the command rolls back":       {Rebooting, func(f *Facts) { f.Interruption = paused }, RollBack, false},
		"a pause after a possible command does not":   {Rebooting, func(f *Facts) { f.Interruption, f.Attempt.Repeat = paused, true }, Wait, false},
		"a refused command rolls back":                {Rebooting, func(f *Facts) { f.Attempt = Attempt{Stage: Refused, Refusal: "exit 1"} }, RollBack, true},
		"a refused repeat does not":                   {Rebooting, func(f *Facts) { f.Attempt = Attempt{Stage: Refused, Repeat: true} }, Wait, false},
		"a restarted agent checks the drain first":    {Rebooting, func(f *Facts) { f.Attempt.Repeat = true }, DrainOnce, false},
		"a reboot that was taken is not asked again":  {Rebooting, func(f *Facts) { f.Attempt.Repeat, f.Record.Reboot.Asked = true, true }, Wait, false},
		"no new boot by the deadline fails the node":  {Rebooting, func(f *Facts) { f.Record.Reboot.Asked, f.Now = true, late }, Fail, false},
		"a new PID 1 is a new boot":                   {Rebooting, func(f *Facts) { f.Boot.InitStarted++ }, NoteBoot, false},
		"a failed node that boots after all recovers": {Failed, func(f *Facts) { f.Boot.ID, f.NodeBootID = "new", "new" }, NoteBoot, false},
		"an unlocked node is restored":                {Failed, func(f *Facts) { f.Record.Unlocked = true }, RollBack, true},

		"a node is uncordoned without its lock":      {Recovering, func(f *Facts) { f.HoldsLock = false }, Uncordon, false},
		"a NotReady node stays cordoned":             {Recovering, func(f *Facts) { f.Ready = false }, Wait, false},
		"Ready from before the boot is not Ready":    {Recovering, func(f *Facts) { f.Boot.ID, f.NodeBootID = "old", "old" }, Wait, false},
		"a DaemonSet that stays down fails the node": {Recovering, func(f *Facts) { uncordoned(f); f.Daemons, f.Now = short, late }, Fail, false},
		"displaced workloads hold the lock": {Recovering, func(f *Facts) {
			uncordoned(f)
			f.Record.Recovery.Back, f.Record.Displaced, f.Settings.WorkloadTimeout, f.Workloads = noon, []string{"web"}, time.Minute, short
		}, Wait, false},
		"displaced workloads do not hold it for ever": {Recovering, func(f *Facts) {
			uncordoned(f)
			f.Record.Recovery.Back, f.Record.Displaced, f.Settings.WorkloadTimeout, f.Workloads, f.Now = noon, []string{"web"}, time.Minute, short, late
		}, Finish, false},
	} {
		f := in(c.phase)
		c.change(&f)
		got := Next(f)
		if got.Action != c.want || got.Setback != c.setback {
			t.Errorf("%s: got %+v, want %q with setback %v", name, got, c.want, c.setback)
		}
		if explains := got.Action == Wait || got.Action == RollBack || got.Action == Fail; explains && got.Block.Reason == "" {
			t.Errorf("%s: %q gives no reason", name, got.Action)
		}
	}
}

func TestSetbacksGrowToAnHourAndKeepTheCause(t *testing.T) {
	q := NewQueue(noon)
	var waits []time.Duration
	for range 100 {
		q.SetBack(noon, heldByPDB.Block)
		waits = append(waits, q.HoldUntil.Sub(noon))
	}
	if waits[0] != 30*time.Second || waits[1] != time.Minute || waits[99] != time.Hour {
		t.Errorf("back-offs are %v, %v … %v", waits[0], waits[1], waits[99])
	}
	if !q.DueSince.Equal(noon) || !q.Since.After(noon) || !strings.Contains(q.Hold.Reason, heldByPDB.Block.Reason) {
		t.Errorf("got %+v", q)
	}
}
