package turn

import "time"

// Facts is everything that a decision may depend on.
type Facts struct {
	Now      time.Time
	Record   Record
	Settings Settings

	// Sentinel and a Request, with its value, are the two ways to be due.
	Sentinel  bool
	Request   *string
	HoldsLock bool
	// WrittenOff says that the lock lists this node as failed, so its slot may have gone to another.
	WrittenOff bool
	Cordoned   bool
	// Boot is the host's; NodeBootID, Ready and Heartbeat are what the Node says.
	Boot       Boot
	NodeBootID string
	Ready      bool
	Heartbeat  time.Time
	// Interruption is a closed gate of those that end a turn even after its cordon.
	Interruption Block
	Attempt      Attempt

	Findings
}

// Settings are the flags that decisions depend on.
type Settings struct {
	DrainDelay, DrainTimeout, RebootDelay, WorkloadTimeout, ReleaseDelay time.Duration
	RebootTimeout, RecoveryTimeout, LoopBackoff                          time.Duration
	ForceReboot                                                          bool
}

// Findings are the facts that cost requests. They start out unchecked, and Next asks for those it needs.
type Findings struct {
	OwnGates, AllGates, Drain, LastGates, Daemons, Workloads Finding
	Inventory                                                *Inventory
}

// Inventory is what a fresh listing of the node's pods shows.
type Inventory struct {
	// Displaced and Daemons are as in the Record.
	Displaced []string
	Daemons   []Daemon
}

// Finding is the answer to one check.
type Finding struct {
	Result Result
	Block  Block
}

// Result is how a check ended.
type Result int

// The results. Only a drain can be Broken.
const (
	Unchecked Result = iota
	Held
	Clear
	Broken
)

// Found is the finding of a check that met this block, or none.
func Found(b Block) Finding {
	if b.Holds() {
		return Finding{Held, b}
	}
	return Finding{Result: Clear}
}

// Attempt is what this process knows of the reboot in the record.
type Attempt struct {
	Stage Stage
	// Refusal is why the host refused.
	Refusal string
	// Repeat says that an earlier process may have asked already, so the host may go down whatever happens.
	Repeat bool
}

// Stage is how far an Attempt is.
type Stage int

// The stages of an Attempt.
const (
	NotTried Stage = iota
	Trying
	Accepted
	Refused
)

// Due tells whether the node wants a reboot.
func (f Facts) Due() bool { return f.Sentinel || f.Request != nil }
