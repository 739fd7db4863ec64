package turn

import (
	"time"

	"github.com/noderota/noderota/internal/support/stored"
)

// Record is all that a turn remembers. It is stored on the Node; an idle node has none.
type Record struct {
	Version int       `json:"version"`
	Phase   Phase     `json:"phase"`
	Since   time.Time `json:"since"`
	Blocked Block     `json:"blocked,omitzero"`

	Queue Queue `json:"queue"`
	// Taint is the key of the PreferNoSchedule taint that the node was given while it waited.
	Taint string `json:"taint,omitempty"`
	// Annotated says that the node carries kured's in-progress annotation.
	Annotated bool `json:"annotated,omitempty"`

	// Unschedulable is the cordon as the turn found it. It is written together with our cordon.
	Unschedulable *bool  `json:"unschedulable,omitempty"`
	Marks         []Mark `json:"marks,omitempty"`
	// Displaced names the workloads whose ready pods the drain moves, as KIND/NAMESPACE/NAME.
	Displaced []string `json:"displaced,omitempty"`
	Drain     Drain    `json:"drain,omitzero"`
	Reboot    Reboot   `json:"reboot,omitzero"`
	Recovery  Recovery `json:"recovery,omitzero"`
	// Deadline is when a rebooting or recovering node becomes a failed one.
	Deadline time.Time `json:"deadline,omitzero"`
	// Inherited marks a turn that kured began.
	Inherited bool `json:"inherited,omitempty"`
	// Unlocked is set by `noderota unlock`: the node counts for nothing, and is restored when its agent can.
	Unlocked bool `json:"unlocked,omitempty"`
	// Took carries the lengths of past phases over the reboot.
	Took []Span `json:"took,omitempty"`

	original stored.Original
}

// Queue is a node's position among the waiting.
type Queue struct {
	Since time.Time `json:"since"`
	// DueSince, unlike Since, is not reset by a setback.
	DueSince time.Time `json:"dueSince"`
	// Aside says that the node cannot go now, for a reason of its own.
	Aside bool `json:"aside,omitempty"`
	// Hold keeps the node aside until HoldUntil.
	Hold      Block     `json:"hold,omitzero"`
	HoldUntil time.Time `json:"holdUntil,omitzero"`
	// Setbacks counts turns that were rolled back for a fault; GaveWay, the times that it let others pass.
	Setbacks int `json:"setbacks,omitempty"`
	GaveWay  int `json:"gaveWay,omitempty"`
}

// Mark is a label or annotation that the turn set, with what it replaced.
type Mark struct {
	Label bool    `json:"label,omitempty"`
	Key   string  `json:"key"`
	Ours  string  `json:"ours"`
	Was   *string `json:"was,omitempty"`
	Until Term    `json:"until"`
}

// Term says when a Mark is undone. A rollback undoes them all.
type Term string

// The terms of a Mark.
const (
	UntilUncordon Term = "uncordon"
	UntilFinish   Term = "finish"
	UntilRollback Term = "rollback"
)

// Drain is the progress of the drain.
type Drain struct {
	// Started is what --drain-timeout counts from.
	Started time.Time `json:"started,omitzero"`
	// QuorumShortSince is set while a quorum keeps the drain from running.
	QuorumShortSince time.Time `json:"quorumShortSince,omitzero"`
	// Ended is what --reboot-delay counts from.
	Ended time.Time `json:"ended,omitzero"`
	// Forced is the failure that --force-reboot overrode.
	Forced string `json:"forced,omitempty"`
}

// Boot identifies one boot. Nodes that are containers keep the kernel's id, so PID 1's start is part of it.
type Boot struct {
	ID          string `json:"id"`
	InitStarted uint64 `json:"initStarted"`
}

// Reboot is the node as it was when the reboot was decided.
type Reboot struct {
	From Boot `json:"from"`
	// Heartbeat is that of the Node's Ready condition.
	Heartbeat time.Time `json:"heartbeat,omitzero"`
	Daemons   []Daemon  `json:"daemons,omitempty"`
	// Request is the value of the reboot request that this reboot answers.
	Request *string `json:"request,omitempty"`
	// Asked says that the host took the command or signal.
	Asked bool `json:"asked,omitempty"`
}

// Daemon is a DaemonSet that was ready on the node.
type Daemon struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Run identifies its pod's containers then, so that a status that lingers is known without a clock.
	Run string `json:"run"`
}

// Recovery is the progress after the boot.
type Recovery struct {
	Booted bool `json:"booted,omitempty"`
	// StillDue says that the sentinel survived the reboot.
	StillDue   bool `json:"stillDue,omitempty"`
	Uncordoned bool `json:"uncordoned,omitempty"`
	// Back is when the node's DaemonSets were ready again.
	Back time.Time `json:"back,omitzero"`
}

// Span is the time spent in one phase.
type Span struct {
	Phase   Phase   `json:"phase"`
	Seconds float64 `json:"seconds"`
}

// MayGoDown tells whether the host may have been asked to reboot and has not been seen since.
func (r Record) MayGoDown() bool {
	return (r.Phase == Rebooting || r.Phase == Failed) && !r.Recovery.Booted
}

// SawReboot is false for a turn of kured's that had nothing left but the uncordon.
func (r Record) SawReboot() bool { return r.Reboot.From != Boot{} }
