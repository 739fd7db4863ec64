package poll

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type recorder struct{ failure string }

func (*recorder) Helper() {}

func (r *recorder) Fatalf(format string, args ...any) { r.failure = fmt.Sprintf(format, args...) }

func TestEventuallyFailsWithTheLastErrorOnlyAfterItsPatience(t *testing.T) {
	for passesAfter, want := range map[time.Duration]string{59 * time.Second: "", 61 * time.Second: "not yet"} {
		synctest.Test(t, func(t *testing.T) {
			var r recorder
			start := time.Now()
			Poller{Patience: time.Minute, LongestPause: 100 * time.Millisecond}.Eventually(&r, "it", func() error {
				if time.Since(start) < passesAfter {
					return errors.New("not yet")
				}
				return nil
			})
			if !strings.HasSuffix(r.failure, want) || (r.failure == "") != (want == "") {
				t.Errorf("passing after %s: got %q, want %q", passesAfter, r.failure, want)
			}
		})
	}
}

func TestNeverWatchesTheWholePeriod(t *testing.T) {
	for happensAfter, fails := range map[time.Duration]bool{time.Second: true, 2 * time.Second: false} {
		synctest.Test(t, func(t *testing.T) {
			var r recorder
			start := time.Now()
			Never(&r, "it", time.Second, func() bool { return time.Since(start) > happensAfter })
			if (r.failure != "") != fails {
				t.Errorf("happening after %s: got %q", happensAfter, r.failure)
			}
		})
	}
}
