package turn

import (
	"cmp"
	"time"

	"github.com/noderota/noderota/internal/demand"
	"github.com/noderota/noderota/internal/state/workload"
)

// Record is all that a turn remembers. It is stored on the Node; an idle node has none.
type Record struct {
	Version int       `json:"version"`
	Phase   Phase     `json:"phase"`
	Since   time.Time `json:"since"`
	Blocked Block     `json:"blocked,omitzero"`

	// Lock names the install that the record belongs to. One that names none belongs to any.
	Lock string `json:"lock,omitempty"`
	// Sources and Reason are those of the automatic demands.
	Sources []demand.Source `json:"sources,omitempty"`
	Reason  string          `json:"reason,omitempty"`
	DueOn   DueOn           `json:"dueOn,omitzero"`
	// Pending is what a boot that someone else causes has to bring.
	Pending Update `json:"pending,omitzero"`

	// Hold is set while the turn is a hold, up to the end of its recovery.
	Hold *demand.Hold `json:"hold,omitempty"`

	Queue Queue `json:"queue"`
	// Taint is the key of the PreferNoSchedule taint that the node was given while it waited.
	Taint string `json:"taint,omitempty"`
	// Annotated says that the node carries kured's in-progress annotation.
	Annotated bool `json:"annotated,omitempty"`

	// Unschedulable is the cordon as the turn found it. It is written together with our cordon.
	Unschedulable *bool `json:"unschedulable,omitempty"`
	// CordonedBlocked says that --cordon-blocked has made that cordon, and no drain has taken it over.
	CordonedBlocked bool   `json:"cordonedBlocked,omitempty"`
	Marks           []Mark `json:"marks,omitempty"`
	Hooks           Hooks  `json:"hooks,omitzero"`
	// Terms are the rules under which the turn began.
	Terms Terms `json:"terms,omitzero"`
	// Cure is set from when a failed node begins another reboot or a hold, until it is healthy.
	Cure *Failure `json:"cure,omitempty"`
	// Moved has the workloads whose ready pods the drain moves.
	Moved     []workload.Moved `json:"moved,omitempty"`
	Drain     Drain            `json:"drain,omitzero"`
	Balancers Balancers        `json:"balancers,omitzero"`
	Reboot    Reboot           `json:"reboot,omitzero"`
	Recovery  Recovery         `json:"recovery,omitzero"`
	// Deadline is when a rebooting or recovering node becomes a failed one.
	Deadline time.Time `json:"deadline,omitzero"`
	// Inherited marks a turn that kured began.
	Inherited bool `json:"inherited,omitempty"`
	// Unlocked is set by `noderota unlock`: the node counts for nothing, and is restored when its agent can.
	Unlocked bool `json:"unlocked,omitempty"`
	// Took carries the lengths of past phases over the reboot.
	Took []Span `json:"took,omitempty"`

	Trail Trail `json:"trail,omitzero"`
}

// DueOn is the boot on which the node became due. Any later one has the update.
type DueOn struct {
	Boot
	// Reported is the boot id in the Node's status then.
	Reported string `json:"reported"`
}

// Balancers is how the node leaves the load balancers, in a cluster that has some.
type Balancers struct {
	Order BalancerOrder `json:"order"`
	// LeftAt is when it got the label that excludes it.
	LeftAt time.Time `json:"leftAt,omitzero"`
}

// BalancerOrder is empty where no load balancer has to be waited for.
type BalancerOrder string

const (
	// LeaveWhileDraining suits traffic that any node can pass on. Only the reboot waits for the balancers.
	LeaveWhileDraining BalancerOrder = "while-draining"
	// LeaveThenDrain keeps pods that get their traffic through this node until the balancers have let it go.
	LeaveThenDrain BalancerOrder = "before-drain"
	// DrainThenLeave is for such a pod that is the last of its Service, which leaving first would cut off.
	DrainThenLeave BalancerOrder = "after-drain"
	// StayInBalancers is for a cluster's only node, whose outage leaving them would only lengthen.
	StayInBalancers BalancerOrder = "never"
)

// Queue is a node's position among the waiting.
type Queue struct {
	Since time.Time `json:"since"`
	// DueSince, unlike Since, is not reset by a setback.
	DueSince time.Time `json:"dueSince"`
	// PodsBlockSince is when pods first blocked the node. --blocking-pod-timeout counts from it.
	PodsBlockSince time.Time `json:"podsBlockSince,omitzero"`
	HeldSince      HeldSince `json:"heldSince,omitzero"`
	// Obstacle is what the last drain was given up for.
	Obstacle Obstacle `json:"obstacle,omitzero"`
	// Aside says that the node cannot go now, for a reason of its own.
	Aside bool `json:"aside,omitempty"`
	// Hold keeps the node aside until HoldUntil.
	Hold      Block     `json:"hold,omitzero"`
	HoldUntil time.Time `json:"holdUntil,omitzero"`
	// Looping has the sources that a back-off for a reboot loop is about.
	Looping []demand.Source `json:"looping,omitempty"`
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
	UntilHookEnds Term = "hook"
	UntilUncordon Term = "uncordon"
	UntilFinish   Term = "finish"
	UntilRollback Term = "rollback"
)

// Drain is the progress of the drain.
type Drain struct {
	// Started is what --drain-timeout counts from.
	Started time.Time `json:"started,omitzero"`
	// GateClosedSince is set while a gate holds up the drain or the reboot.
	GateClosedSince time.Time `json:"gateClosedSince,omitzero"`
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

// Reboot is the node as it was when the reboot was decided, or its hold began.
type Reboot struct {
	From Boot `json:"from"`
	// Heartbeat is that of the Node's Ready condition.
	Heartbeat time.Time `json:"heartbeat,omitzero"`
	Daemons   []Daemon  `json:"daemons,omitempty"`
	// Abilities are those of package health.
	Abilities []string `json:"abilities,omitempty"`
	// DaemonsUnknown says that nobody listed them before the boot.
	DaemonsUnknown bool `json:"daemonsUnknown,omitempty"`
	// Reported is the boot id in the Node's status, if that is not the host's.
	Reported string `json:"reported,omitempty"`
	// Request is the value of the reboot request that this reboot answers.
	Request *string `json:"request,omitempty"`
	// Asked says that the host took the command or signal.
	Asked  bool   `json:"asked,omitempty"`
	Grant  Grant  `json:"grant,omitzero"`
	Update Update `json:"update,omitzero"`
}

// Update has the host's names for the kernel or image that it ran, and for the one that it was to boot.
type Update struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Request is that of a failed reboot which this one is to cure.
	Request string `json:"request,omitempty"`
	// Unasked marks what was pending at a boot that was not ours. That may have been a power cut, so a node that is due again gets its turn.
	Unasked bool `json:"unasked,omitempty"`
}

// owed is what the cure of a failed reboot still has to bring.
func (r Reboot) owed() Update {
	if r.Request != nil && demand.ParseRequest(*r.Request).KernelBelow != "" {
		r.Update.Request = *r.Request
	}
	return r.Update
}

// Shortfall says how the new boot lacks what the reboot was for. Any system but the old one counts, since a later update may have come.
func (f Facts) Shortfall() string {
	u := f.Record.Reboot.owed()
	if u.From != "" && u.From == f.Running && (!u.Unasked || !f.Demands.Wants(demand.Reboot)) {
		return "it came back on " + u.From + ", and not on " + u.To
	}
	return demand.ParseRequest(u.Request).Shortfall(f.Kernel)
}

// ReportedBootID is what the Node said before the reboot.
func (r Reboot) ReportedBootID() string { return cmp.Or(r.Reported, r.From.ID) }

// Daemon is a DaemonSet or a static pod that was ready on the node.
type Daemon struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Run identifies its pod's containers then, so that a status that lingers is known without a clock.
	Run    string `json:"run"`
	Static bool   `json:"static,omitempty"`
	// Revision and MinReadySeconds are the DaemonSet's.
	Revision        string `json:"revision,omitempty"`
	MinReadySeconds int32  `json:"minReadySeconds,omitempty"`
}

// Is tells whether both name the same DaemonSet or static pod, in whatever run and revision.
func (d Daemon) Is(other Daemon) bool {
	return d.Namespace == other.Namespace && d.Name == other.Name && d.Static == other.Static
}

func (d Daemon) String() string {
	if d.Static {
		return "pod/" + d.Namespace + "/" + d.Name
	}
	return "daemonset/" + d.Namespace + "/" + d.Name
}

// Recovery is the progress after the boot.
type Recovery struct {
	Booted bool `json:"booted,omitempty"`
	// SameBoot says that a hold has ended without a boot. Booted is set all the same.
	SameBoot bool `json:"sameBoot,omitempty"`
	// Survivors are the sources whose demands were still there after the boot.
	Survivors  []demand.Source `json:"survivors,omitempty"`
	Uncordoned bool            `json:"uncordoned,omitempty"`
	// Outside says that nobody asked for the boot. Lifted says that the node was uncordoned in case its recovery waits for that.
	Outside bool `json:"outside,omitempty"`
	Lifted  bool `json:"lifted,omitempty"`
	// Back is since when the node has been healthy.
	Back time.Time `json:"back,omitzero"`
	Course
	// RelapseDeadline is set by the first relapse, so that a node that keeps relapsing fails in the end.
	RelapseDeadline time.Time `json:"relapseDeadline,omitzero"`
	// Settled says that the wait for the displaced workloads is over.
	Settled bool `json:"settled,omitempty"`
}

// Span is the time spent in one phase.
type Span struct {
	Phase   Phase   `json:"phase"`
	Seconds float64 `json:"seconds"`
}

// RequestOnly tells whether only people's requests make the node due.
func (r Record) RequestOnly() bool { return len(r.Sources) == 0 }

// MayGoDown tells whether the host may have been asked to reboot and has not been seen since.
func (r Record) MayGoDown() bool {
	return (r.Phase == Rebooting || r.Phase == Failed) && !r.Recovery.Booted
}

// SawReboot is false for a turn of kured's that had nothing left but the uncordon, and for a hold without a boot.
func (r Record) SawReboot() bool { return r.Reboot.From != Boot{} && !r.Recovery.SameBoot }
