package alerts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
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
	case len(answer.Warnings) > 0:
		// Thanos and remote read report a store that is down this way, along with its missing alerts.
		return nil, errors.New("its answer has warnings, so it may be incomplete")
	}
	return answer.samples()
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
