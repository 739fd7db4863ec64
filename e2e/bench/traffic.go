//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/poll"
)

// between returns the requests of a period. The reopening of a watch is none.
func between(requests []lab.Request, from, to time.Time) []lab.Request {
	return slices.DeleteFunc(requests, func(r lab.Request) bool { return r.Reopened || r.Time.Before(from) || !r.Time.Before(to) })
}

// received is what has come back for some requests so far.
type received struct{ bytes, unpacked, leaseEvents, leaseBookmarks int }

func receivedFor(requests []lab.Request) (r received) {
	for _, request := range requests {
		r.bytes, r.unpacked = r.bytes+request.Bytes, r.unpacked+request.Unpacked
		if strings.HasSuffix(request.Path, "/leases") {
			r.leaseEvents, r.leaseBookmarks = r.leaseEvents+request.Events, r.leaseBookmarks+request.Bookmarks
		}
	}
	return r
}

func countIf(requests []lab.Request, holds func(lab.Request) bool) (count int) {
	for _, r := range requests {
		if holds(r) {
			count++
		}
	}
	return count
}

// activity is traffic less the upkeep of watches. Among thousands, one always has a bookmark or is being reopened.
type activity struct{ sent, unanswered, changes, listedBytes int }

func activityOf(requests []lab.Request) (a activity) {
	for _, r := range requests {
		a.changes += r.Events - r.Bookmarks
		if r.Reopened {
			continue
		}
		if a.sent++; r.Pending {
			a.unanswered++
		}
		if !r.Watch {
			a.listedBytes += r.Bytes
		}
	}
	return a
}

// awaitQuiet waits until there has been no activity for two seconds.
func awaitQuiet(ctx context.Context, requests func() []lab.Request) error {
	return poll.Until(ctx, func(ctx context.Context) error {
		before := activityOf(requests())
		if err := poll.Sleep(ctx, 2*time.Second); err != nil {
			return err
		}
		after := activityOf(requests())
		return unless(after == before && after.unanswered == 0, fmt.Sprintf("the agents do not come to rest: %+v, then %+v", before, after))
	})
}

var objectName = regexp.MustCompile(`node-\d+(-\d+)?|` + guardedName + `-\w+-\w+`)

// sayBreakdown shows what the requests of a turn are for.
func sayBreakdown(whose string, requests []lab.Request, turns int) {
	kinds := map[string]int{}
	for _, r := range requests {
		verb := r.Method
		if r.Watch {
			verb = "WATCH"
		} else if r.Code == http.StatusConflict {
			verb += " (lost a race)"
		}
		kinds[verb+" "+objectName.ReplaceAllString(r.Path+" "+r.Query.Get("fieldSelector"), "NAME")]++
	}
	text := ""
	for _, kind := range slices.SortedFunc(maps.Keys(kinds), func(a, b string) int { return cmp.Or(kinds[b]-kinds[a], cmp.Compare(a, b)) }) {
		text += fmt.Sprintf("%10.1f %s\n", float64(kinds[kind])/float64(turns), kind)
	}
	say("%s, requests per turn:", whose)
	fmt.Fprint(os.Stderr, text)
}
