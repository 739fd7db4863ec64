// Package poll waits for conditions, in the tests, the lab, the demo and the benchmark.
package poll

import (
	"context"
	"fmt"
	"time"
)

// Poller repeats a check. Its pauses start short, since most conditions hold at once or soon.
type Poller struct {
	// Patience is how long it tries.
	Patience time.Duration
	// LongestPause limits the pause between two checks.
	LongestPause time.Duration
}

// Until calls check until it passes. When ctx or the patience ends first, the error includes check's last one.
func (p Poller) Until(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, p.Patience)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, p.LongestPause) {
		last := check(ctx)
		if last == nil {
			return nil
		}
		if err := Sleep(ctx, pause); err != nil {
			return fmt.Errorf("%w: %w", err, last)
		}
	}
}

// Test is the part of testing.TB that a wait needs.
type Test interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Eventually ends the test if check does not pass in time. It works in a clean-up too, where the test's context has ended.
func (p Poller) Eventually(t Test, what string, check func() error) {
	t.Helper()
	if err := p.Until(context.Background(), func(context.Context) error { return check() }); err != nil {
		t.Fatalf("after %s of waiting for %s: %v", p.Patience, what, err)
	}
}

// Never ends the test if happens is true at any check within the period, or right after it.
func Never(t Test, what string, period time.Duration, happens func() bool) {
	t.Helper()
	for end, last := time.Now().Add(period), false; !last; time.Sleep(100 * time.Millisecond) {
		if last = time.Now().After(end); happens() {
			t.Fatalf("this must not happen: %s", what)
		}
	}
}

// Until waits with a patience that is enough for a control plane to start on a loaded machine.
func Until(ctx context.Context, check func(context.Context) error) error {
	return Poller{Patience: 5 * time.Minute, LongestPause: 50 * time.Millisecond}.Until(ctx, check)
}

// Sleep ends early when ctx does.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
