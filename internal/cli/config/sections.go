package config

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/noderota/noderota/internal/agent/notify"
	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/rota/policy/calendar"
)

func (r *reader) policy() policy.Policy {
	return policy.Policy{
		Concurrency:    r.integer("concurrency", 1, unbounded),
		MaxFailedNodes: r.integer("max-failed-nodes", 0, unbounded),
		MaxLostNodes:   r.integer("max-lost-nodes", 0, unbounded),
		Agents:         optional(r, "daemonset", parseDaemonSet),
		LockTTL:        r.duration("lock-ttl"),
		Gates:          r.gates(),
		Drain:          r.drain(),
		Kured:          r.lock().Kured,
		Timing:         r.timing(),
	}
}

func (r *reader) timing() policy.Timing {
	return policy.Timing{
		DrainDelay:            r.duration("drain-delay"),
		RebootDelay:           r.duration("reboot-delay"),
		LockReleaseDelay:      r.duration("lock-release-delay"),
		RebootTimeout:         r.positiveDuration("reboot-timeout"),
		RecoveryTimeout:       r.positiveDuration("recovery-timeout"),
		WorkloadTimeout:       r.duration("workload-timeout"),
		HaltOnWorkloadTimeout: r.boolean("halt-on-workload-timeout"),
		Probation:             r.duration("probation"),
		BalancerDelay:         r.duration("load-balancer-delay"),
		BalancerReturn:        r.duration("load-balancer-return"),
	}
}

func (r *reader) alertRules() policy.AlertRules {
	return policy.AlertRules{
		NameFilter: r.text("alert-filter-regexp"), MatchOnly: r.boolean("alert-filter-match-only"), FiringOnly: r.boolean("alert-firing-only"),
		Match: r.items("alert-match", ""), Ignore: r.items("alert-ignore", ""), Queries: r.items("alert-query", ""),
		Timeout: r.positiveDuration("alert-timeout"),
	}
}

func (r *reader) drain() policy.Drain {
	return policy.Drain{
		Timeout:                  r.duration("drain-timeout"),
		GracePeriod:              r.integer("drain-grace-period", -unbounded, unbounded),
		PodSelector:              optional(r, "drain-pod-selector", parseSelector),
		SkipWaitForDeleteTimeout: max(0, r.integer("skip-wait-for-delete-timeout", -unbounded, unbounded)),
		Surge:                    r.boolean("surge"),
		SurgeTimeout:             r.positiveDuration("surge-timeout"),
		VolumeTimeout:            r.duration("volume-detach-timeout"),
	}
}

func (r *reader) gates() policy.Gates {
	gates := policy.Gates{
		Calendar:        r.calendar(),
		BlockingPods:    each(r, "blocking-pod-selector", ";", parseSelector),
		Quorum:          each(r, "quorum", ",;", policy.ParseQuorum),
		MaxUnready:      required(r, "max-unready-nodes", policy.ParseLimit),
		LeavesBalancers: r.boolean("exclude-from-load-balancers"),
		Alerts:          r.alertRules(),
		TopologyKey:     optional(r, "topology-key", parseKey),
	}
	if r.text("max-cordoned-nodes") != "" {
		gates.MaxCordoned = new(required(r, "max-cordoned-nodes", policy.ParseLimit))
	}
	return gates
}

func (r *reader) calendar() calendar.Calendar {
	parsed, err := calendar.New(calendar.Settings{
		Days:      r.items("reboot-days", ",; "),
		Start:     r.text("start-time"),
		End:       r.text("end-time"),
		Zone:      r.text("time-zone"),
		Windows:   r.items("window", ";"),
		Blackouts: r.items("blackout", ",;"),
	})
	if bad, is := errors.AsType[calendar.SettingError](err); is {
		r.fail(bad.Flag, bad.Err)
	}
	anyTime := time.Unix(0, 0)
	if _, closed := parsed.Closed(anyTime); closed && parsed.NextChange(anyTime).IsZero() {
		r.warn("no time fits --reboot-days, --start-time, --end-time and --window together, so no node will reboot")
	}
	return parsed
}

func (r *reader) marks() Marks {
	marks := Marks{
		PreRebootLabels:       each(r, "pre-reboot-node-labels", ",", parseLabel),
		PostRebootLabels:      each(r, "post-reboot-node-labels", ",", parseLabel),
		PreferNoScheduleTaint: optional(r, "prefer-no-schedule-taint", parseKey),
		AnnotateNodes:         r.boolean("annotate-nodes"),
	}
	for _, before := range marks.PreRebootLabels {
		if !slices.ContainsFunc(marks.PostRebootLabels, func(after Label) bool { return after.Key == before.Key }) {
			r.warn(fmt.Sprintf("--post-reboot-node-labels has no value for %s, so it stays %q after a reboot", before.Key, before.Value))
		}
	}
	return marks
}

func (r *reader) notify() notify.Settings {
	settings := notify.Settings{
		URL:      optional(r, "notify-url", notify.ParseURL),
		Drain:    required(r, "message-template-drain", notify.ParseTemplate),
		Reboot:   required(r, "message-template-reboot", notify.ParseTemplate),
		Uncordon: required(r, "message-template-uncordon", notify.ParseTemplate),
	}
	switch {
	case r.text("slack-hook-url") == "":
	case settings.URL != "":
		r.warn("--slack-hook-url is not used, because --notify-url is set")
	default:
		r.warn("--slack-hook-url is deprecated; use --notify-url")
		settings.URL = required(r, "slack-hook-url", notify.ParseSlackHook)
	}
	return settings
}
