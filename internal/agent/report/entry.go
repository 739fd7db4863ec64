package report

import (
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/noderota/noderota/internal/support/moment"
	"github.com/noderota/noderota/internal/turn"
	"github.com/noderota/noderota/internal/turn/history"
)

// Ended logs a new entry of the node's history as one line, since the history goes with the Node, and times its phases.
func (r *Reporter) Ended(e history.Entry) {
	r.Log.WithFields(fieldsOf(e)).Info("history entry")
	// A failed turn has another entry when it ends, and one that was rolled back goes on waiting.
	if e.Outcome == history.Failed {
		return
	}
	if e.Outcome == history.Rebooted || e.Outcome == history.Held {
		r.metrics.phases.WithLabelValues(string(turn.Waiting)).Observe(e.Waited().Seconds())
	}
	for _, span := range e.Phases {
		r.metrics.phases.WithLabelValues(string(span.Phase)).Observe(span.Seconds)
	}
}

func fieldsOf(e history.Entry) logrus.Fields {
	fields := logrus.Fields{}
	for key, text := range map[string]string{
		"outcome": string(e.Outcome), "reason": e.Reason, "requested_by": e.Asked.By, "request_reason": e.Asked.Reason, "problem": e.Problem,
		"longest_gate": string(e.Longest.Gate), "longest_subject": e.Longest.Subject,
		"kernel_before": e.Before.Kernel, "kernel_after": e.After.Kernel, "os_before": e.Before.OSImage, "os_after": e.After.OSImage,
	} {
		if text != "" {
			fields[key] = text
		}
	}
	for key, at := range map[string]time.Time{"due": e.Due, "started": e.Started, "booted": e.Booted, "ended": e.Ended} {
		if !at.IsZero() {
			fields[key] = moment.Stamp(at)
		}
	}
	for key, set := range map[string]bool{"requested": e.Asked.Requested, "urgent": e.Asked.Urgent, "old_kernel": e.OldKernel} {
		if set {
			fields[key] = true
		}
	}
	seconds := map[string]float64{"longest": e.Longest.Seconds, string(turn.Waiting): e.Waited().Seconds()}
	for _, span := range e.Phases {
		seconds[string(span.Phase)] += span.Seconds
	}
	for name, length := range seconds {
		if length > 0 {
			fields[strings.ReplaceAll(name, "-", "_")+"_seconds"] = time.Duration(length * float64(time.Second)).Round(time.Millisecond).Seconds()
		}
	}
	return fields
}
