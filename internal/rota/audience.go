package rota

import (
	"slices"
	"time"

	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/turn"
)

const (
	// sentryTerm has sentries chosen anew, since one whose agent is gone cannot say so.
	sentryTerm       = 24 * time.Hour
	volunteerSpacing = 20 * time.Millisecond
	// In case all sentries are gone, waiting nodes take turns to listen closely: one every roundSpacing, for roundLength.
	roundSpacing, roundLength, shortestRound = time.Minute, headLapse + 25*time.Second, 10 * time.Minute
)

// Quieting says in which clusters agents are spared the changes of the lock. Its zero value spares none.
type Quieting struct{ FromNodes, Sentries int }

// DefaultQuieting leaves alone the clusters in which most agents would have to listen anyway.
var DefaultQuieting = Quieting{FromNodes: 13, Sentries: 5}

// Attention is how much of the lock a node needs to hear, and when time alone changes that.
func Attention(state lock.State, self node.Summary, rules policy.Policy, spread float64, now time.Time) (_ lock.Attention, until time.Time) {
	least := lock.Idle
	if self.Phase == turn.Waiting && !self.Aside {
		least = lock.Contending
	}
	switch audience := state.Audience; {
	case !audience.IsOn():
		return least, time.Time{}
	case hasAPart(state, self, rules):
		return lock.Close, time.Time{}
	case least == lock.Idle && !state.IsTroubled(now):
		return least, time.Time{}
	}
	period := max(shortestRound, time.Duration(state.Audience.Size)*roundSpacing)
	into := (time.Duration(now.UnixNano()) + time.Duration(spread*float64(period))) % period
	if into < roundLength {
		return lock.Close, now.Add(roundLength - into)
	}
	return least, now.Add(period - into)
}

func hasAPart(state lock.State, self node.Summary, rules policy.Policy) bool {
	name := self.Name
	_, watched := state.Watching(name)
	_, _, soaks := state.Canary(name)
	wantsCordon := self.Blocked.Gate == turn.GateBlockingPod && rules.Gates.CordonBlocked != policy.Limit{}
	return state.Head.Node == name || state.ListsCordon(self.UID) || state.Holds(name) || self.Phase.IsOut() || watched || soaks || self.Health.Fault != "" ||
		wantsCordon || slices.Contains(state.Audience.Sentries, name) || state.RefusalOf(name) != ""
}

// audienceAfter is for the head's writes. It drops the sentries that could not report a death.
func audienceAfter(f Facts, state lock.State) lock.Audience {
	hasOldAgent := func(n node.Summary) bool { return n.Phase != turn.Idle && n.Lock == "" }
	audience := state.Audience
	switch {
	case f.retires() || f.NodesErr != nil:
		return audience
	case f.Quieting.Sentries == 0 || len(f.Nodes) < f.Quieting.FromNodes || slices.ContainsFunc(f.Nodes, hasOldAgent):
		return lock.Audience{}
	case f.Now.Sub(audience.Since) > sentryTerm:
		audience = lock.Audience{Since: f.Now}
	}
	var inService, inTurn []string
	for _, n := range f.Nodes {
		switch {
		case !slices.Contains(audience.Sentries, n.Name) || n.Leaving || state.HasFailed(n, f.Now):
		case state.IsOut(n):
			inTurn = append(inTurn, n.Name)
		case n.Ready:
			inService = append(inService, n.Name)
		}
	}
	// One that is in its own turn is soon back, and to replace it every agent would have to be asked.
	if audience.Sentries = inService; 2*len(inService) > f.Quieting.Sentries {
		audience.Sentries = slices.Concat(inService, inTurn)
	}
	audience.Size, audience.Wanted = len(f.Nodes), f.Quieting.Sentries
	return audience
}

// volunteer fills a vacancy among the sentries.
func volunteer(f Facts) (step Step, needed bool) {
	audience := f.Lock.Audience
	if !audience.IsOn() || audience.IsQuiet() || f.Lock.Stale || f.retires() || slices.Contains(audience.Sentries, f.Self.Name) ||
		!f.Self.Ready || f.Self.Leaving || f.Lock.IsOut(f.Self) || f.isHead() {
		return Step{}, false
	}
	if at := f.Memory.vacantSince.Add(time.Duration(f.Spread * float64(time.Duration(audience.Size)*volunteerSpacing))); f.Now.Before(at) {
		return Step{WakeAt: at}, false
	}
	return f.write(Volunteer, func(s *lock.State) { s.Audience.Sentries = append(slices.Clip(audience.Sentries), f.Self.Name) }), true
}

// mindsQueue tells whether nodes wait that would not notice a head that is silent or gone.
func (f Facts) mindsQueue() bool {
	head := f.Lock.Head
	return f.Lock.Audience.IsOn() && head.Node != "" && !head.Watching && !f.isHead()
}
