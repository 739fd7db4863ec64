package status

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/noderota/noderota/internal/rota/forecast"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/support/phrase"
	"github.com/noderota/noderota/internal/turn"
)

// Forecast is when the whole roll should end.
type Forecast struct {
	// End is zero if it is not known. Blocked then says why, unless no turn was measured.
	End           time.Time  `json:"end,omitzero"`
	Blocked       turn.Block `json:"blocked,omitzero"`
	MeasuredTurns int        `json:"measuredTurns"`
	// Untimed counts the nodes that End leaves out, since nobody knows when their wait ends.
	Untimed int `json:"untimed,omitempty"`
}

// ForecastOf sums one up.
func ForecastOf(f forecast.Forecast) *Forecast {
	return &Forecast{End: f.End.UTC().Truncate(time.Second), Blocked: f.Blocked, MeasuredTurns: f.Measured, Untimed: len(f.Untimed)}
}

// Text follows the words "the roll ends".
func (f Forecast) Text(now time.Time) string {
	switch {
	case f.MeasuredTurns == 0:
		return "not known, as no node's history has a finished turn to go by"
	case f.Blocked.Holds():
		return "not known while the gate " + string(f.Blocked.Gate) + " is closed"
	case f.End.IsZero():
		return "not known, as each node waits for something with no known end"
	}
	text := fmt.Sprintf("about %s (in %s), going by %s", moment.Stamp(f.End), duration.HumanDuration(max(0, f.End.Sub(now))), phrase.Count(f.MeasuredTurns, "past turn"))
	if f.Untimed > 0 {
		text += ", and leaving out " + phrase.Count(f.Untimed, "blocked node")
	}
	return text
}

// Forecast is nil where no node is due or out, or the rules are not known. It is too costly for every Build.
func (f Facts) Forecast(now time.Time) *Forecast {
	rules, err := f.rules()
	state, lockErr := f.lockState()
	if err != nil || lockErr != nil || !rules.Published || rules.Unreadable {
		return nil
	}
	state.Expire(now)
	for _, s := range f.Nodes {
		if s.Phase != turn.Idle && state.Owns(s.Summary) {
			return ForecastOf(forecast.Cluster{Now: now, Nodes: ForecastNodes(f.Nodes), Lock: state, Rules: rules.Policy}.Under(rules.Policy))
		}
	}
	return nil
}

// ForecastNodes gives the forecast its part of the sightings.
func ForecastNodes(sightings []Sighting) []forecast.Node {
	nodes := make([]forecast.Node, len(sightings))
	for i, s := range sightings {
		if nodes[i] = (forecast.Node{Summary: s.Summary, Record: s.Record, History: s.History}); s.Holding != nil {
			nodes[i].HoldFor = s.Holding.For
		}
	}
	return nodes
}

// Forecaster keeps a large cluster's forecast for a while, so that a watch does not take a whole core.
type Forecaster struct {
	last    *Forecast
	staleAt time.Time
}

// Of is Facts.Forecast, as of a moment ago.
func (f *Forecaster) Of(facts Facts, now time.Time) *Forecast {
	const keptPerNode = 2 * time.Millisecond
	if kept := time.Duration(len(facts.Nodes)) * keptPerNode; kept < redrawInterval || !now.Before(f.staleAt) {
		f.last, f.staleAt = facts.Forecast(now), now.Add(kept)
	}
	return f.last
}
