package turn

import "time"

// Facts is everything that a decision may depend on.
type Facts struct {
	Now      time.Time
	Record   Record
	Settings Settings

	// Sentinel and Requested are the two ways to be due.
	Sentinel, Requested bool
	HoldsLock           bool
	// WrittenOff says that the lock lists this node as failed, so its place may have gone to another.
	WrittenOff bool
	Cordoned   bool
	// Boot is the host's; NodeBootID, Ready and Heartbeat are what the Node says.
	Boot       Boot
	NodeBootID string
	Ready      bool
	Heartbeat  time.Time
	// Window and Pause are the only gates that end a turn after its cordon.
	Window, Pause Block
	Attempt       Attempt

	Findings
}

// Settings are the flags that decisions depend on.
type Settings struct {
	DrainDelay, DrainTimeout, RebootDelay, WorkloadTimeout, ReleaseDelay time.Duration
	ForceReboot                                                          bool
}

// Findings are the facts that cost requests. They start out unchecked, and Next asks for those it needs.
type Findings struct {
	OwnGates, AllGates, Drain, Quorum, Daemons, Workloads Finding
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

func (f Facts) due() bool { return f.Sentinel || f.Requested }
