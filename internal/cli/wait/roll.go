package wait

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/noderota/noderota/internal/cli/history"
	"github.com/noderota/noderota/internal/cli/report"
	"github.com/noderota/noderota/internal/cli/status"
	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/state/lock"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/support/progress"
	"github.com/noderota/noderota/internal/turn"
)

// confirmGap paces the full readings that confirm what the watches show.
const confirmGap = 5 * time.Second

// Roll waits for the end of a cluster's roll. It is `noderota wait --roll`.
type Roll struct {
	// Terms choose the nodes, and the kernel that they must have.
	Terms report.Terms
	// Soaked is how long ago the last reboot must be.
	Soaked time.Duration
	// Context names the cluster, unless its agents do.
	Context string
	// soakStart never moves back, so that a node which is deleted or turns healthy again does not shorten the soak.
	soakStart time.Time
}

// Until returns when the roll is over and has soaked, when a reboot has gone bad, or when ctx ends. It outlasts an API outage.
func (r *Roll) Until(ctx context.Context, client lease.Client, view *progress.View) Result {
	state := State{Name: r.name(status.Facts{}), Summary: describeUnread(kube.ErrLoading)}
	var unconfirmed State
	var confirmAt time.Time
	err := status.Follower{Look: func(facts status.Facts, outage error) bool {
		now := client.Clock.Now()
		switch state = r.judge(facts, outage, now); {
		case !state.Ready:
		case now.Before(confirmAt):
			state = unconfirmed
		default:
			// A watch may lag, and what follows this command cannot be taken back.
			fresh, err := status.Read(ctx, client)
			state = r.judge(fresh, err, client.Clock.Now())
			unconfirmed, confirmAt = state, now.Add(confirmGap)
		}
		view.Show(rowsOf([]State{state}))
		return state.Ready || state.Failed
	}}.Run(ctx, client)
	outcome := endedBy(ctx)
	switch {
	case err != nil:
		outcome, state.Failed, state.Summary = Failed, true, describeUnread(err)
	case state.Failed:
		outcome = Failed
	case state.Ready:
		outcome = Ready
	}
	return Result{Outcome: outcome, Targets: []State{state}}
}

func (r *Roll) name(facts status.Facts) string {
	return "roll of cluster " + status.ClusterOf(r.Context, facts.Lease).Name
}

func (r *Roll) judge(facts status.Facts, outage error, now time.Time) State {
	state := State{Name: r.name(facts)}
	if outage != nil {
		state.Summary = describeUnread(outage)
		return state
	}
	// A bad reboot counts wherever it is, since the chosen nodes get the same update.
	whole := status.Build(facts, now, status.Choice{})
	// The report is blocked by a lock that cannot be read.
	held, _ := lease.StateOf(facts.Lease)
	r.noteReboots(facts.Nodes, now)
	state.Summary = badReboot(whole, facts.Troubles(now))
	if state.Failed = state.Summary != ""; state.Failed {
		return state
	}
	over := "no node is due or out"
	if excluded := r.excluded(facts); len(excluded) > 0 {
		over += ", leaving aside the excluded " + phrase.List(excluded)
	}
	switch state.Summary = cmp.Or(unwell(whole), undecided(facts, held.Probation), r.unfinished(facts, now), outOfService(whole)); {
	case state.Summary != "":
	case r.Soaked == 0:
		state.Ready, state.Summary = true, over
	case r.soakStart.IsZero():
		state.Summary = "no node has a boot on record, so nothing shows a soak"
	case now.Before(r.soakStart.Add(r.Soaked)):
		state.Summary = over + "; soaking until " + moment.Stamp(r.soakStart.Add(r.Soaked))
	default:
		state.Ready, state.Summary = true, over+"; soaked since "+moment.Stamp(r.soakStart)
	}
	return state
}

func (r *Roll) excluded(facts status.Facts) (names []string) {
	for _, s := range facts.Nodes {
		if r.Terms.Picks(s) && s.IsExcluded() && !s.Phase.IsOut() {
			names = append(names, s.Name)
		}
	}
	return names
}

// noteReboots starts the soak at the end of the last turn with a boot, or when a node was last unhealthy after one.
// A node that joins is no reboot. Only where there has been none, the youngest node's boot stands in for it.
func (r *Roll) noteReboots(nodes []status.Sighting, now time.Time) {
	var rebooted, joined time.Time
	for _, s := range nodes {
		if !r.Terms.Picks(s) {
			continue
		}
		last, _ := s.History.LastReboot()
		rebooted, joined = moment.Later(rebooted, moment.Later(last.Ended, s.Health.Booted)), moment.Later(joined, s.History.Boot.At)
		if rebooted = moment.Later(rebooted, s.Pardon.At); s.Health.Fault != "" {
			rebooted = moment.Later(rebooted, now)
		}
	}
	r.soakStart = moment.Later(r.soakStart, cmp.Or(rebooted, joined))
}

// badReboot names a failed or lost node, even one that --max-failed-nodes or --max-lost-nodes allows.
func badReboot(whole status.Report, troubles []lock.Trouble) string {
	if i := slices.IndexFunc(whole.Nodes, func(n status.Node) bool { return n.State == status.Failed }); i >= 0 {
		return lock.Trouble{Node: whole.Nodes[i].Name, Kind: lock.HasFailed, Reason: whole.Nodes[i].Blocked.Reason}.String()
	}
	if i := slices.IndexFunc(troubles, func(t lock.Trouble) bool { return t.Kind != lock.IsUnhealthy }); i >= 0 {
		return troubles[i].String()
	}
	return ""
}

// unwell is what may still turn out either way.
func unwell(whole status.Report) string {
	if i := slices.IndexFunc(whole.Nodes, func(n status.Node) bool { return n.Unhealthy != "" }); i >= 0 {
		return "node " + whole.Nodes[i].Name + " is unhealthy after its reboot: " + whole.Nodes[i].Unhealthy
	}
	if i := slices.IndexFunc(whole.Nodes, func(n status.Node) bool { return n.MayReturn }); i >= 0 {
		return "node " + whole.Nodes[i].Name + ": " + whole.Nodes[i].Blocked.Reason
	}
	if whole.Halted || whole.Blocked.Gate == turn.GateLock {
		return "the roll is stopped: " + whole.Blocked.Reason
	}
	return ""
}

// undecided names a deleted node of which the agents have yet to say whether it is lost.
func undecided(facts status.Facts, probation []lock.Watched) string {
	if i := slices.IndexFunc(probation, func(w lock.Watched) bool { return !facts.Has(w.Node) || !w.GoneAt.IsZero() }); i >= 0 {
		return "node " + probation[i].Node + " was deleted on probation"
	}
	return ""
}

func outOfService(whole status.Report) string {
	if len(whole.Lock.Holders) > 0 {
		return "node " + whole.Lock.Holders[0].Node + " is out"
	}
	return ""
}

// unfinished goes by the report, so a node that nobody has checked is not done. One that is excluded takes no turn, so no wait would end.
func (r *Roll) unfinished(facts status.Facts, now time.Time) string {
	evidence := report.Build(history.Ledger{Reading: status.Reading{Facts: facts}}, r.Terms, now)
	excluded := r.excluded(facts)
	open := slices.DeleteFunc(evidence.Nodes, func(n report.Node) bool { return n.State == report.Current || slices.Contains(excluded, n.Name) })
	switch {
	case len(open) > 0:
		first := strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", open[0].Name, open[0].State, open[0].Why), ": ")
		return phrase.Count(len(open), "node") + " to go; " + first
	case evidence.Summary.Current == 0:
		return "there is no node that takes turns"
	}
	return ""
}
