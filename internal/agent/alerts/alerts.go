// Package alerts asks Prometheus and Alertmanager whether the cluster is too unwell for a reboot.
package alerts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// DefaultTimeout is the default of --alert-timeout.
const DefaultTimeout = 10 * time.Second

const (
	stateLabel = "alertstate"
	firing     = "firing"
)

// labels are those of one alert or series.
type labels map[string]string

func (l labels) name() string { return l["alertname"] }

// isOurs finds noderota's own alerts. "Reboot pending too long" must not hold the reboot.
func (l labels) isOurs() bool { return strings.HasPrefix(l.name(), "Noderota") }

// Finding is what blocks. Without Alerts, nothing does.
type Finding struct {
	Source string
	// Alerts holds alert names, or else queries, sorted.
	Alerts []string
	// PerNode is set when only queries that name this node block, so that another node might go.
	PerNode bool
}

// Checker keeps no connection and no state between checks.
type Checker struct{ settings Settings }

// New checks that the credentials can be read. It sends no request.
func New(settings Settings) (*Checker, error) {
	if len(settings.Queries) > 0 && settings.Prometheus.URL == nil {
		return nil, errors.New("--alert-query: it needs --prometheus-url")
	}
	for _, source := range settings.sources() {
		if _, err := source.credentials(); err != nil {
			return nil, err
		}
	}
	settings.Timeout = cmp.Or(settings.Timeout, DefaultTimeout)
	return &Checker{settings}, nil
}

// Check returns what bars the node's reboot. An error names the source, holds no secret,
// and reads the same for as long as its cause lasts.
func (c *Checker) Check(ctx context.Context, node string) (Finding, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.settings.Timeout, fmt.Errorf("no answer within %s", c.settings.Timeout))
	defer cancel()
	finding, err := c.checkAlerts(ctx)
	if err != nil || len(finding.Alerts) > 0 {
		return finding, err
	}
	return c.checkQueries(ctx, node)
}

func (c *Checker) checkAlerts(ctx context.Context) (Finding, error) {
	var muted []labels
	if source := c.settings.alertmanager(); source.URL != nil {
		active, suppressed, err := source.managedAlerts(ctx)
		if err != nil {
			return Finding{}, fmt.Errorf("%s: %w", source, err)
		}
		if names := c.blockingNames(active); len(names) > 0 {
			return Finding{Source: source.String(), Alerts: names}, nil
		}
		muted = suppressed
	}
	if source := c.settings.prometheus(); source.URL != nil {
		active, err := source.ruleAlerts(ctx)
		if err != nil {
			return Finding{}, fmt.Errorf("%s: %w", source, err)
		}
		active = slices.DeleteFunc(active, func(alert labels) bool { return slices.ContainsFunc(muted, alert.wasSentAs) })
		if names := c.blockingNames(active); len(names) > 0 {
			return Finding{Source: source.String(), Alerts: names}, nil
		}
	}
	return Finding{}, nil
}

// wasSentAs recognises a Prometheus alert in Alertmanager, where it has external labels too.
func (l labels) wasSentAs(managed labels) bool {
	for name, value := range l {
		if name != "__name__" && managed[name] != value {
			return false
		}
	}
	return true
}

func (c *Checker) blockingNames(alerts []labels) []string {
	var names []string
	for _, alert := range alerts {
		if c.settings.blocks(alert) {
			names = append(names, cmp.Or(alert.name(), "(unnamed)"))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *Checker) checkQueries(ctx context.Context, node string) (Finding, error) {
	source := c.settings.prometheus()
	var blocking []string
	perNode := true
	for _, query := range c.settings.Queries {
		samples, err := source.query(ctx, query.For(node))
		if err != nil {
			return Finding{}, fmt.Errorf("%s: query %s: %w", source, query, err)
		}
		if slices.ContainsFunc(samples, func(s sample) bool { return !s.Metric.isOurs() }) {
			blocking = append(blocking, query.String())
			perNode = perNode && query.namesNode()
		}
	}
	if len(blocking) == 0 {
		return Finding{}, nil
	}
	slices.Sort(blocking)
	return Finding{Source: source.String(), Alerts: blocking, PerNode: perNode}, nil
}
