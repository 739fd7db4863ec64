package report

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/noderota/noderota/internal/cli/history"
	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
	stored "github.com/noderota/noderota/internal/turn/history"
)

const (
	// Beyond mostNamedRows, the rows lose their names and shrink, so that the whole roll stays in view.
	mostNamedRows = 60
	// These are in pixels.
	namedRowHeight, denseHeight = 26, 520
	// mostGapLabels keeps the labels apart.
	mostGapLabels = 6
)

// timeline has a row for each node that had a turn or waits for one. Its styles are made of numbers and our own names alone.
type timeline struct {
	Style   template.CSS
	Caption string
	// Names is empty where the rows are too thin for them.
	Names                    []string
	Waits, Bars, Gaps, Ticks []shape
	// Legend has the classes that are in use.
	Legend []string
}

type shape struct {
	Style       template.CSS
	Label, Note string
}

func timelineOf(r Report) *timeline {
	var busy []interval
	var rows []Node
	for _, n := range r.Nodes {
		for _, t := range n.Turns {
			busy = append(busy, spanOf(t, r.At))
		}
		if len(n.Turns) > 0 || n.waits() {
			rows = append(rows, n)
		}
	}
	if len(busy) == 0 {
		return nil
	}
	slices.SortStableFunc(rows, func(a, b Node) int { return a.rowTime(r.At).Compare(b.rowTime(r.At)) })
	t, a := &timeline{Legend: []string{string(turn.Waiting)}}, newAxis(busy)
	height := denseHeight
	t.Caption = fmt.Sprintf("UTC; %d nodes, from the top in the order of their turns", len(rows))
	if len(rows) <= mostNamedRows {
		t.Caption, height = "UTC", namedRowHeight*len(rows)
		for _, n := range rows {
			t.Names = append(t.Names, n.Name)
		}
	}
	t.Style = css("height:%dpx;--row:%.4fpx", height, float64(height)/float64(len(rows)))
	for row, n := range rows {
		t.addRow(a, row, n, r.At)
	}
	slices.SortFunc(t.Legend, func(x, y string) int { return slices.Index(colours, x) - slices.Index(colours, y) })
	t.addScale(a)
	return t
}

func (t *timeline) addRow(a axis, row int, n Node, now time.Time) {
	place := func(from, to time.Time) template.CSS {
		return css("--i:%d;left:%.3f%%;width:%.3f%%", row, a.x(from), max(0, a.x(to)-a.x(from)))
	}
	for _, past := range n.Turns {
		if !past.Due.IsZero() {
			t.Waits = append(t.Waits, shape{Style: place(past.Due, past.Started)})
		}
		span := spanOf(past, now)
		t.Bars = append(t.Bars, shape{Style: place(span.from, span.to) + ";" + paint(past), Label: n.Name + ": " + describe(past)})
		for _, colour := range coloursOf(past) {
			if !slices.Contains(t.Legend, colour) {
				t.Legend = append(t.Legend, colour)
			}
		}
	}
	if n.waits() {
		// One that became due after the last turn still gets a stub.
		from := min(a.x(n.DueSince), 99)
		t.Waits = append(t.Waits, shape{Style: css("--i:%d;left:%.3f%%;right:0", row, from), Note: string(n.State)})
	}
}

func (t *timeline) addScale(a axis) {
	for i := range len(a) - 1 {
		gap := a.gapAfter(i)
		shown := shape{Style: css("left:%.3f%%;width:%.3f%%", gap.left, gap.width)}
		if len(a)-1 <= mostGapLabels {
			shown.Label = history.Length(gap.length().Seconds())
		}
		t.Gaps = append(t.Gaps, shown)
	}
	times, step := a.ticks()
	layout, lastDate := "15:04", ""
	if step < time.Minute {
		layout = time.TimeOnly
	}
	for _, at := range times {
		tick := shape{Style: css("left:%.3f%%", a.x(at)), Label: at.UTC().Format(layout)}
		if date := at.UTC().Format(time.DateOnly); date != lastDate {
			tick.Note, lastDate = date, date
		}
		t.Ticks = append(t.Ticks, tick)
	}
}

func spanOf(t history.Turn, now time.Time) interval {
	return interval{t.Started, moment.Later(t.Started, cmp.Or(t.Ended, now))}
}

func (n Node) waits() bool {
	return !n.DueSince.IsZero() && (len(n.Turns) == 0 || !n.Turns[len(n.Turns)-1].Ended.IsZero())
}

// rowTime sorts the rows in the order of the roll, with the nodes that still wait last.
func (n Node) rowTime(now time.Time) time.Time {
	if len(n.Turns) == 0 {
		return now
	}
	return n.Turns[len(n.Turns)-1].Started
}

// colours are the page's variables, in the legend's order.
var colours = []string{"waiting", "cordoning", "draining", "held", "rebooting", "recovering", "rolling-back", "failed", "booted-outside", "other"}

// coloursOf has one for each phase, or one for an entry that has no phases.
func coloursOf(t history.Turn) (used []string) {
	if t.Outcome == stored.BootedOutside {
		return []string{"booted-outside"}
	}
	for _, span := range t.Phases {
		if slices.Contains(colours, string(span.Phase)) {
			used = append(used, string(span.Phase))
		} else {
			used = append(used, "other")
		}
	}
	if len(used) == 0 {
		return []string{"other"}
	}
	return used
}

// paint makes a turn one element, which keeps a page of thousands light.
func paint(t history.Turn) template.CSS {
	used, total := coloursOf(t), t.Seconds()
	if total == 0 || len(used) != len(t.Phases) {
		return css("background:var(--%s)", used[0])
	}
	stops, passed := make([]string, len(used)), 0.0
	for i, span := range t.Phases {
		passed += span.Seconds
		stops[i] = fmt.Sprintf("var(--%s) 0 %.1f%%", used[i], 100*passed/total)
	}
	return css("background:linear-gradient(90deg,%s)", strings.Join(stops, ","))
}

func describe(t history.Turn) string {
	parts := []string{string(t.Outcome) + ", started " + moment.Stamp(t.Started), t.PhaseList(), t.Problem}
	if delay := t.Delay(); delay != "" {
		parts = append(parts, "delayed "+delay)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

// css must get only numbers and items of colours, since its result is not escaped.
func css(format string, args ...any) template.CSS { return template.CSS(fmt.Sprintf(format, args...)) }
