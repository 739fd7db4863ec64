package alerts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

type sample struct {
	Metric labels `json:"metric"`
	Value  point  `json:"value"`
}

// point is a time and a value, which Prometheus writes as a string.
type point [2]json.RawMessage

func (p point) isZero() bool { return string(p[1]) == `"0"` }

type queryAnswer struct {
	Status    string   `json:"status"`
	ErrorType string   `json:"errorType"`
	Error     string   `json:"error"`
	Warnings  []string `json:"warnings"`
	// IsPartial is how VictoriaMetrics reports a storage node that is down.
	IsPartial bool `json:"isPartial"`
	Data      struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`
}

var errNotTheAPI = errors.New("the answer is not from its API; is it a login page, or the wrong path?")

// query returns the series of an instant query. A scalar counts as one, unless it is zero.
func (s source) query(ctx context.Context, promQL string) ([]sample, error) {
	status, body, err := s.get(ctx, "api/v1/query", url.Values{"query": {promQL}})
	if err != nil {
		return nil, err
	}
	var answer queryAnswer
	err = json.Unmarshal(body, &answer)
	switch {
	case answer.ErrorType == "bad_data":
		return nil, fmt.Errorf("it refused the query: %.200s", answer.Error)
	case status != http.StatusOK:
		return nil, statusError(status)
	case err != nil || answer.Status != "success":
		return nil, errNotTheAPI
	}
	if err := answer.checkComplete(); err != nil {
		return nil, err
	}
	return answer.samples()
}

// unsteady finds what a warning must not pass on: a URL's credentials and query, and a connection's changing local port.
var unsteady = regexp.MustCompile(`(://)(?:[^/\s]*@)?([^\s?"]*)(?:\?[^\s"]*)?|:\d+(->)`)

// checkComplete fails on a warning, which is how Thanos and remote read report a store that is down, whose alerts are missing.
func (a queryAnswer) checkComplete() error {
	var warnings []string
	for _, warning := range a.Warnings {
		// Thanos also puts PromQL's remarks on style here, which Prometheus keeps apart as infos.
		if !strings.HasPrefix(warning, "PromQL info:") {
			warnings = append(warnings, unsteady.ReplaceAllString(warning, "$1$2$3"))
		}
	}
	switch {
	case len(warnings) > 0:
		return fmt.Errorf("its answer may be incomplete, for it warns: %.200q", slices.Min(warnings))
	case a.IsPartial:
		return errors.New("its answer is incomplete: it is marked as partial")
	}
	return nil
}

func (a queryAnswer) samples() ([]sample, error) {
	switch a.Data.ResultType {
	case "vector":
		var samples []sample
		if json.Unmarshal(a.Data.Result, &samples) != nil {
			return nil, errNotTheAPI
		}
		return samples, nil
	case "scalar":
		var value point
		if json.Unmarshal(a.Data.Result, &value) != nil {
			return nil, errNotTheAPI
		}
		if value.isZero() {
			return nil, nil
		}
		return []sample{{Value: value}}, nil
	default:
		return nil, fmt.Errorf("the result is of type %.20q, not an instant vector", a.Data.ResultType)
	}
}

// ruleAlerts reads the ALERTS series, which unlike /api/v1/alerts every Prometheus-like server has.
func (s source) ruleAlerts(ctx context.Context) ([]labels, error) {
	samples, err := s.query(ctx, "ALERTS")
	var alerts []labels
	for _, sample := range samples {
		if !sample.Value.isZero() && sample.Metric.name() != "" {
			alerts = append(alerts, sample.Metric)
		}
	}
	return alerts, err
}

type managedAlert struct {
	Labels labels `json:"labels"`
	Status struct {
		State string `json:"state"`
	} `json:"status"`
}

// managedAlerts returns Alertmanager's alerts; the silenced and inhibited ones are suppressed.
func (s source) managedAlerts(ctx context.Context) (active, suppressed []labels, err error) {
	status, body, err := s.get(ctx, "api/v2/alerts", nil)
	if err != nil {
		return nil, nil, err
	}
	if status != http.StatusOK {
		return nil, nil, statusError(status)
	}
	var alerts []managedAlert
	if json.Unmarshal(body, &alerts) != nil || alerts == nil || slices.ContainsFunc(alerts, func(a managedAlert) bool { return a.Labels == nil }) {
		return nil, nil, errNotTheAPI
	}
	for _, alert := range alerts {
		alert.Labels[stateLabel] = firing
		if alert.Status.State == "suppressed" {
			suppressed = append(suppressed, alert.Labels)
		} else {
			active = append(active, alert.Labels)
		}
	}
	return active, suppressed, nil
}
