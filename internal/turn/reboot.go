package turn

import (
	"time"

	"github.com/noderota/noderota/internal/support/moment"
)

// whileRebooting covers the time in which the host may go down at any moment.
func whileRebooting(f Facts) Step {
	r := f.Record
	notAsked := !r.Reboot.Asked && f.Attempt.Stage == NotTried
	refused := !r.Reboot.Asked && f.Attempt.Stage == Refused
	interrupt, interrupted := interruption(f)
	switch {
	case f.Boot != r.Reboot.From:
		return do(NoteBoot)
	case r.Unlocked:
		return interrupt
	case refused && !f.Attempt.Repeat:
		return setBack(Block{Gate: GateReboot, Reason: f.Attempt.Refusal})
	case notAsked && !f.Attempt.Repeat && interrupted:
		return interrupt
	case r.Phase == Failed:
		return waitFor(r.Blocked, time.Time{})
	case !f.Now.Before(r.Deadline):
		return Step{Action: Fail, Block: Block{Gate: GateReboot, Reason: "the host had no new boot by " + moment.Stamp(r.Deadline) + " (--reboot-timeout)"}}
	case f.Attempt.Stage == Accepted && !r.Reboot.Asked:
		return do(NoteAsked)
	case notAsked && !interrupted:
		return beforeAsking(f)
	default:
		return waitFor(Block{Gate: GateReboot, Reason: "the host has until " + moment.Stamp(r.Deadline) + " to boot again"}, r.Deadline)
	}
}

// beforeAsking repeats the checks if anything came between the record and the command.
func beforeAsking(f Facts) Step {
	switch {
	case f.Record.Drain.Forced != "" || f.Drain.Result == Clear:
		return withLastGates(f, do(AskReboot), f.Record.Deadline)
	case f.Drain.Result == Unchecked:
		return do(DrainOnce)
	default:
		return waitFor(f.Drain.Block, f.Record.Deadline)
	}
}

func whileRecovering(f Facts) Step {
	r := f.Record
	switch {
	case !r.Recovery.Uncordoned && readyOnNewBoot(f):
		return do(Uncordon)
	case !r.Recovery.Uncordoned:
		return untilFailed(f, Block{Gate: GateRecovery, Subject: "kubelet", Reason: "the Node is not Ready on its new boot"})
	case r.Unlocked:
		return do(Finish)
	case !r.Recovery.Back.IsZero():
		return whileSettling(f)
	case !f.Ready:
		return untilFailed(f, Block{Gate: GateRecovery, Subject: "kubelet", Reason: "the Node is no longer Ready"})
	case f.Daemons.Result == Unchecked:
		return do(CheckDaemons)
	case f.Daemons.Result == Clear:
		return do(NoteBack)
	default:
		return untilFailed(f, f.Daemons.Block)
	}
}

// readyOnNewBoot needs a newer heartbeat where the boot id cannot show that the status is new.
func readyOnNewBoot(f Facts) bool {
	before := f.Record.Reboot
	return f.Ready && (f.NodeBootID != before.From.ID || !f.Heartbeat.Equal(before.Heartbeat))
}

func untilFailed(f Facts, cause Block) Step {
	r := f.Record
	if r.Phase != Failed && f.Now.Before(r.Deadline) {
		return waitFor(cause, r.Deadline)
	}
	cause.Reason = "--recovery-timeout has passed: " + cause.Reason
	if r.Phase == Failed {
		return waitFor(cause, time.Time{})
	}
	return Step{Action: Fail, Block: cause}
}

// whileSettling keeps the lock a little longer, for the sake of the workloads.
func whileSettling(f Facts) Step {
	back := f.Record.Recovery.Back
	if until := back.Add(f.Settings.WorkloadTimeout); len(f.Record.Displaced) > 0 && f.Now.Before(until) {
		switch f.Workloads.Result {
		case Unchecked:
			return do(CheckWorkloads)
		case Held:
			return waitFor(f.Workloads.Block, until)
		}
	}
	if until := back.Add(f.Settings.ReleaseDelay); f.Settings.ReleaseDelay > 0 && f.Now.Before(until) {
		return delay("lock-release-delay", until)
	}
	return do(Finish)
}
