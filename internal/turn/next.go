package turn

import (
	"fmt"
	"time"
)

// Next picks the step that follows from the facts.
func Next(f Facts) Step {
	if f.Boot.ID != f.NodeBootID {
		return Step{Action: HandsOff, Block: otherBoot(f)}
	}
	switch f.Record.Phase {
	case Idle:
		return whileIdle(f)
	case Waiting:
		return whileWaiting(f)
	case Cordoning:
		return whileCordoning(f)
	case Draining:
		return whileDraining(f)
	case RollingBack:
		return do(Restore)
	}
	if f.Record.MayGoDown() {
		return whileRebooting(f)
	}
	return whileRecovering(f)
}

func otherBoot(f Facts) Block {
	if f.Record.MayGoDown() && f.NodeBootID == f.Record.Reboot.From.ID {
		return Block{Gate: GateRecovery, Subject: "kubelet", Reason: "the kubelet has not reported the host's new boot"}
	}
	const format = "the Node reports boot %q, but this host is on boot %q; check --node-id"
	return Block{Gate: GateIdentity, Subject: "node-id", Reason: fmt.Sprintf(format, f.NodeBootID, f.Boot.ID)}
}

func whileIdle(f Facts) Step {
	switch {
	case f.HoldsLock:
		return do(Release)
	case !f.Due():
		return do(Rest)
	case f.OwnGates.Result == Unchecked:
		return do(CheckOwnGates)
	default:
		return Step{Action: Enqueue, Block: f.OwnGates.Block}
	}
}

func whileWaiting(f Facts) Step {
	q := f.Record.Queue
	// A person who asks for a reboot knows better than the loop guard.
	onHold := f.Now.Before(q.HoldUntil) && (q.Hold.Gate != GateRebootLoop || f.Request == nil)
	step := do(Contend)
	switch {
	case !f.Due():
		step = do(Dequeue)
	case onHold:
		step = Step{Action: StandAside, Block: q.Hold, Until: q.HoldUntil}
	case f.OwnGates.Result == Unchecked:
		return do(CheckOwnGates)
	case f.OwnGates.Result == Held:
		step = Step{Action: StandAside, Block: f.OwnGates.Block}
	}
	switch {
	case !f.HoldsLock:
		return step
	case step.Action == Contend && !f.Interruption.Holds() && !f.WrittenOff:
		return do(Begin)
	default:
		return do(Release)
	}
}

// interruption is what ends a turn that has not asked for its reboot.
func interruption(f Facts) (Step, bool) {
	switch {
	case f.Record.Unlocked:
		return setBack(Block{Gate: GateLock, Reason: "the node was unlocked by hand"}), true
	case !f.HoldsLock || f.WrittenOff:
		return rollBack(Block{Gate: GateLock, Reason: "the node lost its lock slot"}), true
	case !f.Due():
		return rollBack(Block{Gate: GateReboot, Reason: "a reboot is no longer needed"}), true
	case f.Interruption.Holds():
		return rollBack(f.Interruption), true
	case f.Record.Phase != Cordoning && !f.Cordoned:
		return setBack(Block{Gate: GateDrain, Reason: "someone uncordoned the node"}), true
	}
	return Step{}, false
}

func whileCordoning(f Facts) Step {
	if step, ended := interruption(f); ended {
		return step
	}
	switch until := f.Record.Since.Add(f.Settings.DrainDelay); {
	case f.Settings.DrainDelay > 0 && f.Now.Before(until):
		return delay("drain-delay", until)
	case f.AllGates.Result == Unchecked:
		return do(CheckAllGates)
	case f.AllGates.Result == Clear:
		return withInventory(f, Cordon)
	default:
		return rollBack(f.AllGates.Block)
	}
}

func whileDraining(f Facts) Step {
	if step, ended := interruption(f); ended {
		return step
	}
	d := f.Record.Drain
	if until := d.Ended.Add(f.Settings.RebootDelay); f.Settings.RebootDelay > 0 && f.Now.Before(until) {
		return delay("reboot-delay", until)
	}
	switch {
	case d.Forced != "":
	case f.Drain.Result == Unchecked:
		return do(DrainOnce)
	case f.Drain.Result != Clear:
		return whilePodsRemain(f)
	case d.Ended.IsZero() && f.Settings.RebootDelay > 0:
		return do(EndDrain)
	}
	return withLastGates(f, withInventory(f, RecordReboot), time.Time{})
}

func whilePodsRemain(f Facts) Step {
	cause := f.Drain.Block
	if f.Drain.Result == Held {
		timeout := f.Settings.DrainTimeout
		until := f.Record.Drain.Started.Add(timeout)
		switch {
		case timeout == 0:
			return waitFor(cause, time.Time{})
		// Force overrides a drain that had its time, not one that quorum kept from running.
		case f.Settings.ForceReboot && cause.Gate == GateQuorum && f.Record.Drain.QuorumShortSince.IsZero():
			return do(NoteQuorumShort)
		case f.Settings.ForceReboot && cause.Gate == GateQuorum:
			return waitFor(cause, time.Time{})
		case f.Settings.ForceReboot && !f.Record.Drain.QuorumShortSince.IsZero():
			return do(RestartDrain)
		case f.Now.Before(until):
			return waitFor(cause, until)
		}
		cause.Reason = fmt.Sprintf("the drain did not finish within --drain-timeout=%s: %s", timeout, cause.Reason)
	}
	if f.Settings.ForceReboot {
		return Step{Action: EndDrain, Block: cause}
	}
	return setBack(cause)
}

func withInventory(f Facts, then Action) Step {
	if f.Inventory == nil {
		return do(TakeInventory)
	}
	return do(then)
}

func withLastGates(f Facts, then Step, deadline time.Time) Step {
	switch f.LastGates.Result {
	case Unchecked:
		return do(CheckLastGates)
	case Clear:
		return then
	default:
		return waitFor(f.LastGates.Block, deadline)
	}
}
