package report

import (
	"slices"
	"sort"
	"time"

	"github.com/noderota/noderota/internal/support/moment"
)

const (
	// A gap in which no node is out is squeezed if it is longer than gapTurns usual turns, and than shortestGap.
	gapTurns, shortestGap = 4, time.Minute
	// These are percentages of the axis: of one squeezed gap, of all together, and of the room before the first turn.
	gapWidth, allGapsWidth, leadIn = 3.0, 18.0, 2.0
)

type interval struct{ from, to time.Time }

func (i interval) length() time.Duration { return i.to.Sub(i.from) }

// stretch is a part of the axis on which time runs evenly.
type stretch struct {
	interval
	left, width float64
}

// axis puts times between 0 and 100. It squeezes the gaps, or a roll over three nights would show as three lines.
type axis []stretch

// newAxis takes the times in which a node was out. There must be one.
func newAxis(busy []interval) (a axis) {
	slices.SortFunc(busy, func(x, y interval) int { return x.from.Compare(y.from) })
	lengths := make([]time.Duration, len(busy))
	for i, span := range busy {
		lengths[i] = span.length()
	}
	slices.Sort(lengths)
	longestGap := max(gapTurns*lengths[len(lengths)/2], shortestGap)
	for _, span := range busy {
		span.to = moment.Later(span.to, span.from.Add(time.Second))
		if last := len(a) - 1; last >= 0 && span.from.Sub(a[last].to) <= longestGap {
			a[last].to = moment.Later(a[last].to, span.to)
		} else {
			a = append(a, stretch{interval: span})
		}
	}
	total, gaps := 0.0, float64(len(a)-1)
	for _, s := range a {
		total += s.length().Seconds()
	}
	gap := min(gapWidth, allGapsWidth/max(gaps, 1))
	left, room := leadIn, 100-leadIn-gap*gaps
	for i := range a {
		a[i].left, a[i].width = left, room*a[i].length().Seconds()/total
		left += a[i].width + gap
	}
	return a
}

// x is 0 for all that came before the first turn, and 100 for all after the last.
func (a axis) x(t time.Time) float64 {
	i := sort.Search(len(a), func(i int) bool { return a[i].from.After(t) }) - 1
	if i < 0 {
		return 0
	}
	s := a[i]
	if t.After(s.to) {
		if i == len(a)-1 {
			return 100
		}
		s = a.gapAfter(i)
	}
	return s.left + s.width*t.Sub(s.from).Seconds()/s.length().Seconds()
}

func (a axis) gapAfter(i int) stretch {
	left := a[i].left + a[i].width
	return stretch{interval{a[i].to, a[i+1].from}, left, a[i+1].left - left}
}

// tickSteps are round lengths of time.
var tickSteps = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute,
	30 * time.Minute, time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour, 7 * 24 * time.Hour, 30 * 24 * time.Hour, 365 * 24 * time.Hour,
}

// ticks are the starts of the stretches and round times within them, as far as their labels have room.
func (a axis) ticks() (times []time.Time, step time.Duration) {
	const labelWidth = 9.0
	secondsInLabel := labelWidth * a[0].length().Seconds() / a[0].width
	step = tickSteps[min(len(tickSteps)-1, sort.Search(len(tickSteps), func(i int) bool { return tickSteps[i].Seconds() >= secondsInLabel }))]
	free := 0.0
	for i, s := range a {
		end := 100 - labelWidth/2
		if i < len(a)-1 {
			end = a[i+1].left - labelWidth
		}
		for t := s.from; !t.After(s.to); t = t.Truncate(step).Add(step) {
			if x := a.x(t); x >= free && x <= 100-labelWidth/2 && (t.Equal(s.from) || x <= end) {
				times, free = append(times, t), x+labelWidth-0.01
			}
		}
	}
	return times, step
}
