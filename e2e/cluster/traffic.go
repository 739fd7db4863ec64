package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	// BalancerLag is how late the test load balancers learn of a change.
	BalancerLag  = 3 * time.Second
	requestEvery = 50 * time.Millisecond
	// requestTimeout fails a request to a pod that has gone, and not one that a loaded machine slows.
	requestTimeout = 10 * time.Second
)

// Traffic is a steady stream of requests through a load balancer. It opens a connection for each and never tries again.
type Traffic struct {
	stopSending context.CancelFunc
	running     sync.WaitGroup

	mu     sync.Mutex
	report TrafficReport
}

// TrafficReport counts requests.
type TrafficReport struct {
	Sent, Failed int
	// FirstFailures holds a few, with their times.
	FirstFailures []string
}

func (r TrafficReport) String() string {
	return strings.Join(append([]string{fmt.Sprintf("%d of %d requests failed", r.Failed, r.Sent)}, r.FirstFailures...), "\n")
}

// newTraffic returns the context that ends with the traffic, at the test's end at the latest.
func newTraffic(t testing.TB) (*Traffic, context.Context) {
	ctx, cancel := context.WithCancel(t.Context())
	traffic := &Traffic{stopSending: cancel}
	t.Cleanup(traffic.running.Wait)
	return traffic, ctx
}

// StopTraffic lets the balancers catch up with what has just happened, ends the streams, and reports on each.
func StopTraffic(streams ...*Traffic) (reports []TrafficReport) {
	time.Sleep(BalancerReturn)
	for _, traffic := range streams {
		traffic.stopSending()
	}
	for _, traffic := range streams {
		traffic.running.Wait()
		reports = append(reports, traffic.report)
	}
	return reports
}

// start sends to each of the balancer's present backends in turn.
func (t *Traffic) start(ctx context.Context, backends func() []string) {
	t.running.Go(func() {
		ticker := time.NewTicker(requestEvery)
		defer ticker.Stop()
		for turn := 0; ; turn++ {
			select {
			case <-ctx.Done():
				return
			case now := <-ticker.C:
				known := backends()
				t.running.Go(func() { t.note(now, send(context.WithoutCancel(ctx), known, turn)) })
			}
		}
	})
}

func send(ctx context.Context, backends []string, turn int) error {
	if len(backends) == 0 {
		return errors.New("the balancer knows no backend")
	}
	return get(ctx, "http://"+backends[turn%len(backends)]+"/")
}

func get(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	client := http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true, DialContext: dialFromNextPort}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

func (t *Traffic) note(sent time.Time, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report.Sent++
	if err == nil {
		return
	}
	if t.report.Failed++; t.report.Failed <= 3 {
		t.report.FirstFailures = append(t.report.FirstFailures, sent.Format("15:04:05.000 ")+err.Error())
	}
}
