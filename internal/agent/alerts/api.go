package alerts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/noderota/noderota/internal/support/lazy"
)

type sample struct {
	Metric labels `json:"metric"`
	Value  point  `json:"value"`
}

// point is a time and a value, which Prometheus writes as a string.
type point [2]json.RawMessage

func (p point) isZero() bool { return string(p[1]) == `"0"` }

// resultItem is a series of a vector, or else the time or the value of a scalar.
type resultItem struct {
	series *sample
	plain  json.RawMessage
}

func (r *resultItem) UnmarshalJSON(text []byte) error {
	if text[0] == '{' {
		return json.Unmarshal(text, &r.series)
	}
	r.plain = slices.Clone(text)
	return nil
}

// queryAnswer is all of an answer but its series.
type queryAnswer struct {
	Status, ErrorType, Error, ResultType string
	Warnings                             []string
	// IsPartial is how VictoriaMetrics reports a storage node that is down.
	IsPartial bool

	hasResult bool
	scalar    []json.RawMessage
}

// query visits the series of an instant query. A scalar counts as one, unless it is zero.
// What was visited means nothing if there is an error.
func (s source) query(ctx context.Context, promQL string, visit func(sample)) error {
	body, err := s.get(ctx, "api/v1/query", url.Values{"query": {promQL}})
	if err != nil {
		return err
	}
	defer body.close()
	var answer queryAnswer
	err = body.finish(answer.read(body, visit))
	switch {
	case answer.ErrorType == "bad_data":
		return fmt.Errorf("it refused the query: %.200s", answer.Error)
	case body.status != http.StatusOK:
		return statusError(body.status)
	case err != nil:
		return err
	case answer.Status != "success":
		return errNotTheAPI
	}
	if err := answer.checkComplete(); err != nil {
		return err
	}
	return answer.checkResult(visit)
}

func (a *queryAnswer) read(body answer, visit func(sample)) error {
	return body.eachMember(func(name string) error {
		switch name {
		case "status":
			return body.decoder.Decode(&a.Status)
		case "errorType":
			return body.decoder.Decode(&a.ErrorType)
		case "error":
			return body.decoder.Decode(&a.Error)
		case "warnings":
			return body.decoder.Decode(&a.Warnings)
		case "isPartial":
			return body.decoder.Decode(&a.IsPartial)
		case "data":
			return orNull(body.eachMember(func(name string) error { return a.readData(body, name, visit) }))
		}
		return body.skip()
	})
}

func (a *queryAnswer) readData(body answer, name string, visit func(sample)) error {
	switch name {
	case "resultType":
		return body.decoder.Decode(&a.ResultType)
	case "result":
		a.hasResult = true
		return orNull(eachItem(body, func(item resultItem) error {
			switch {
			case item.series != nil:
				visit(*item.series)
			case len(a.scalar) < len(point{}):
				a.scalar = append(a.scalar, item.plain)
			default:
				return errNotTheAPI
			}
			return nil
		}))
	}
	return body.skip()
}

func orNull(err error) error {
	if errors.Is(err, errNull) {
		return nil
	}
	return err
}

// unsteady finds what a warning must not pass on: a URL's credentials and query, and a connection's changing local port.
var unsteady = lazy.Regexp(`(://)(?:[^/\s]*@)?([^\s?"]*)(?:\?[^\s"]*)?|:\d+(->)`)

// checkComplete fails on a warning, which is how Thanos and remote read report a store that is down, whose alerts are missing.
func (a *queryAnswer) checkComplete() error {
	var warnings []string
	for _, warning := range a.Warnings {
		// Thanos also puts PromQL's remarks on style here, which Prometheus keeps apart as infos.
		if !strings.HasPrefix(warning, "PromQL info:") {
			warnings = append(warnings, unsteady().ReplaceAllString(warning, "$1$2$3"))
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

func (a *queryAnswer) checkResult(visit func(sample)) error {
	switch isScalar := a.ResultType == "scalar"; {
	case !isScalar && a.ResultType != "vector":
		return fmt.Errorf("the result is of type %.20q, not an instant vector", a.ResultType)
	case isScalar && len(a.scalar) == len(point{}):
		if value := point(a.scalar); !value.isZero() {
			visit(sample{Value: value})
		}
	case isScalar || !a.hasResult || len(a.scalar) > 0:
		return errNotTheAPI
	}
	return nil
}

// ruleAlerts reads the ALERTS series, which unlike /api/v1/alerts every Prometheus-like server has.
func (s source) ruleAlerts(ctx context.Context, visit func(labels)) error {
	return s.query(ctx, "ALERTS", func(series sample) {
		if !series.Value.isZero() && series.Metric.name() != "" {
			visit(series.Metric)
		}
	})
}

type managedAlert struct {
	Labels labels `json:"labels"`
	Status struct {
		State string `json:"state"`
	} `json:"status"`
}

// managedAlerts visits those of Alertmanager's alerts that are silenced or inhibited, or else all the others.
func (s source) managedAlerts(ctx context.Context, suppressed bool, visit func(labels)) error {
	filter := url.Values{"silenced": {"false"}, "inhibited": {"false"}}
	if suppressed {
		filter = url.Values{"active": {"false"}}
	}
	body, err := s.get(ctx, "api/v2/alerts", filter)
	if err != nil {
		return err
	}
	defer body.close()
	if body.status != http.StatusOK {
		return statusError(body.status)
	}
	return body.finish(eachItem(body, func(alert managedAlert) error {
		if alert.Labels == nil {
			return errNotTheAPI
		}
		if alert.Labels[stateLabel] = firing; (alert.Status.State == "suppressed") == suppressed {
			visit(alert.Labels)
		}
		return nil
	}))
}
