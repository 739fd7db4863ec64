//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

// unit is the format of a value.
type unit string

const (
	seconds   unit = "%.2f s"
	times     unit = "%.2f times"
	count     unit = "%.0f"
	mebibytes unit = "%.1f MiB"

	mebibyte = 1 << 20
)

// figure is one measured value.
type figure struct {
	work  string
	value float64
	unit  unit
	// atMost is the goal, if there is one.
	atMost *float64
	// timesLess is how far below the peer's value the goal is, if it names the peer.
	timesLess float64
}

func (u unit) show(value float64) string { return fmt.Sprintf(string(u), value) }

func printTable(out io.Writer, own, peers []figure) {
	if len(own) == 0 {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\nWORK\tNODEROTA\tKURED\tKURED/NODEROTA\tGOAL")
	for _, f := range own {
		peer, ratio, goal := "-", "-", ""
		if f.atMost != nil {
			goal = verdict(f.value <= *f.atMost) + "at most " + f.unit.show(*f.atMost)
		}
		if i := slices.IndexFunc(peers, func(p figure) bool { return p.work == f.work }); i >= 0 {
			peer = f.unit.show(peers[i].value)
			if f.value > 0 {
				ratio = fmt.Sprintf("%.1f", peers[i].value/f.value)
			}
			switch met := verdict(f.value*f.timesLess <= peers[i].value); {
			case f.timesLess == 1:
				goal = met + "no more than kured"
			case f.timesLess > 1:
				goal += fmt.Sprintf("; %s%.0f times less", met, f.timesLess)
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", f.work, f.unit.show(f.value), peer, ratio, goal)
	}
}

func verdict(met bool) string {
	if met {
		return "met: "
	}
	return "MISSED: "
}

func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
