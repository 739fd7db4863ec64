// Package rota decides who may go, in what order, and who has failed. It does no I/O.
package rota

import (
	"slices"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

// Facts is everything that a decision about the queue may depend on, as one node sees it.
type Facts struct {
	Now    time.Time
	Self   node.Summary
	Lock   lock.State
	Policy policy.Policy
	Memory Memory
	// RecoveryTimeout is when an unhealthy node on probation is reported as failed.
	RecoveryTimeout time.Duration

	// Contends says that the node would go now if the cluster let it.
	Contends bool
	// Slot is the entry that it would take. Its kind tells an agent from `noderota drain`.
	Slot lock.Holder
	// MovesSlot says that a retirement has just freed the slot of its last node, in this very write.
	MovesSlot bool
	// Spread, between 0 and 1, keeps agents from acting at the same moment.
	Spread   float64
	Quieting Quieting

	Findings
}

// Findings are the facts that cost requests. They start out unread, and Next asks for those it needs.
type Findings struct {
	Nodes    []node.Summary
	NodesErr error
	HasNodes bool
	// Fetched has fresh reads of Nodes that the watch is not trusted with. A deleted Node has only its name.
	Fetched []node.Summary
	Gates   *gate.Verdict
	// Checked has the gates of nodes that go by other rules, one of each class.
	Checked []Checked
}

// Step is what the node does next.
type Step struct {
	Action Action
	// Lock is the state to write, for the actions that write.
	Lock lock.State
	// Block is what a node that contends waits for. Announce says that the lock does not show it.
	Block    turn.Block
	Announce bool
	// Node is the one to fetch, and Other the one whose gates to check.
	Node  string
	Other node.Summary
	// Notices are to be given once Lock has been written.
	Notices []Notice
	// WakeAt is when the answer changes by time alone, if it does.
	WakeAt time.Time
}

// Action is one piece of work.
type Action string

// Actions that fill in a finding.
const (
	ReadNodes  Action = "read the nodes"
	FetchNode  Action = "fetch a node"
	CheckGates Action = "check the gates"
	CheckOther Action = "check another node's gates"
)

// Actions that leave the lock as it is.
const (
	Wait Action = "wait"
	// GiveWay has the node stand aside for a while, after which it hands over.
	GiveWay Action = "give way"
)

// Actions that write Step.Lock, if the lock is still the one of the Facts.
const (
	Answer      Action = "answer" // the node strikes itself off the absent list
	CallRoll    Action = "call the roll"
	Volunteer   Action = "become a sentry"
	Claim       Action = "claim"
	Renew       Action = "renew"
	HandOver    Action = "hand over"
	MarkFailed  Action = "mark failed" // also frees the slots of nodes that are gone
	MarkHealth  Action = "mark the health of nodes on probation"
	MarkPools   Action = "mark what stops the pools"
	MarkHeld    Action = "mark held nodes as released or overdue"
	MarkCordons Action = "strike a deleted node off the cordoned"
	MarkSoak    Action = "mark the canary's soak"
	Take        Action = "take"
)

func (f Facts) retires() bool { return f.Slot.Kind == lock.Retire }

func (f Facts) queueName() string { return node.QueueName(f.Self.Name, f.retires()) }

func (f Facts) isHead() bool { return f.Lock.Head.Node == f.queueName() }

func (f Facts) fetched(name string) (node.Summary, bool) {
	if i := slices.IndexFunc(f.Fetched, func(n node.Summary) bool { return n.Name == name }); i >= 0 {
		return f.Fetched[i], true
	}
	return node.Summary{}, false
}

func (f Facts) write(action Action, edit func(*lock.State)) Step {
	state := f.Lock.Clone()
	edit(&state)
	return Step{Action: action, Lock: state}
}
