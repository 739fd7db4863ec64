package settings

import (
	"math"
	"slices"
	"strings"

	"github.com/noderota/noderota/internal/agent/alerts"
	"github.com/noderota/noderota/internal/agent/fleetlock"
	"github.com/noderota/noderota/internal/agent/host"
	"github.com/noderota/noderota/internal/agent/notify"
	"github.com/noderota/noderota/internal/settings/input"
	"github.com/noderota/noderota/internal/state/calendar"
	"github.com/noderota/noderota/internal/state/policy"
	"github.com/noderota/noderota/internal/support/logging"
)

// table has a row for each of the agent's settings, bound to its field of the draft.
// The flags, the policy's keys, the chart's checks and docs/reference/settings.md all come from it.
func (d *draft) table() []settingGroup {
	return []settingGroup{
		{"General", d.generalSettings()},
		{"Sentinel and reboot", d.rebootSettings()},
		{"Lock", d.lockSettings()},
		{"Drain", d.drainSettings()},
		{"Calendar", d.calendarSettings()},
		{"Gates", d.gateSettings()},
		{"Alerts", slices.Concat(d.alertSettings(), loginSettings("Prometheus", &d.Alerts.Prometheus), loginSettings("Alertmanager", &d.Alerts.Alertmanager))},
		{"Hooks", d.hookSettings()},
		{"Marks on the Node", d.markSettings()},
		{"Notifications", d.notifySettings()},
	}
}

func (d *draft) generalSettings() []setting {
	return []setting{
		{"node-id", fromKured, perAgent, "", text("", &d.NodeID, optional(parseObjectName)), "name of the node that the agent runs on; required"},
		{"config", ourOwn, perAgent, "", plain(new(string)), "YAML file of settings, with the flags' names as keys"},
		{"policy", ourOwn, perAgent, "", text("name", &d.ConfigMap, optional(parseObjectName)),
			"ConfigMap in the lock's namespace whose policy.yaml has pools, and rules that apply without a restart"},
		{"daemonset", ourOwn, perAgent, "", text("", &d.Agents, optional(parseDaemonSet)),
			"NAMESPACE/NAME of the agents' own DaemonSet, for the checks on their pods; the chart sets it"},
		{"cluster-name", ourOwn, perAgent, "", text("text", &d.ClusterName, optional(parseClusterName)), "name of the cluster in notifications, hook calls and reports"},
		{"dry-run", ourOwn, perAgent, "false", boolean(&d.DryRun), "only report what the agent would do and what would block it"},
		{"period", fromKured, perAgent, "1h", one(aDuration, "period", &d.Period, parsePositive),
			"how often to check what cannot be watched, such as a sentinel command"},
		{"log-format", fromKured, perAgent, "text", text("logFormat", &d.LogFormat, among(logging.Text, logging.JSON)), "text or json"},
		{"metrics-host", fromKured, perAgent, "", text("text", &d.metricsHost, optional(parseHost)), "address to listen on; empty for all"},
		{"metrics-port", fromKured, perAgent, "8080", number("port", &d.metricsPort, 0, 65535), "port of /metrics, /healthz and /readyz"},
	}
}

func (d *draft) rebootSettings() []setting {
	return []setting{
		{"reboot-sentinel", fromKured, perAgent, "/var/run/reboot-required", plain(&d.Host.SentinelFile), "file that asks for a reboot, as the container sees it"},
		{"reboot-sentinel-command", fromKured, perAgent, "", text("text", &d.Host.SentinelCommand, optional(parseCommand)),
			"command that replaces the file; runs on the host, without a shell"},
		{"reboot-sentinel-exit-code", ourOwn, perAgent, "0", number("exitCode", &d.Host.SentinelExitCode, 0, 255),
			"exit code with which the sentinel command asks for a reboot"},
		{"reboot-sentinel-timeout", ourOwn, perAgent, "2m", timeout(&d.Host.SentinelTimeout),
			"time after which the sentinel command is killed and has given no answer"},
		{"reboot-method", fromKured, perAgent, "command", text("rebootMethod", &d.Host.Method, among(host.ByLogind, host.ByCommand, host.BySignal)),
			"command, logind or signal"},
		{"reboot-command", fromKured, perAgent, "/bin/systemctl reboot", text("text", &d.Host.Command, optional(parseCommand)),
			"command that reboots; runs on the host, without a shell"},
		{"reboot-signal", fromKured, perAgent, "39", number("signal", &d.Host.Signal, 1, 64),
			"signal for the host's PID 1; 39 is SIGRTMIN+5, on which systemd reboots"},
		{"detect-sentinel", ourOwn, perAgent, "true", boolean(&d.Host.DetectSentinel),
			"work out from the host's system how it asks for a reboot; off by default if a sentinel file or command is named"},
		{"fleetlock", ourOwn, perAgent, "", text("loopback", &d.FleetLock, optional(fleetlock.ParseAddress)),
			"loopback address and port at which the host's own updater asks for its turn, such as 127.0.0.1:3333"},
		{"kexec", ourOwn, perAgent, "false", boolean(&d.Host.Kexec), "boot the loaded kernel without the firmware, if one is loaded"},
		{"wait-for-busy-host", ourOwn, perAgent, "true", boolean(&d.Host.WaitWhileBusy),
			"wait while the host installs packages, blocks shutdown or is shutting down"},
		{"max-uptime", ourOwn, perAgent, "0", one(aDuration, "uptime", &d.Due.MaxUptime, parseUptime),
			"uptime by which a node is due, such as 30d; nodes are spread over its last tenth; 0 for no limit"},
		{"reboot-on-condition", ourOwn, perAgent, "", many("conditions", &d.Due.Conditions, parseProblemCondition).withCommas(),
			"Node condition that makes the node due while it is True, such as KernelDeadlock"},
		{"reboot-delay", fromKured, perPool, "0", duration(&d.RebootDelay), "wait between the drain and the reboot"},
		{"reboot-timeout", ourOwn, perPool, "30m", timeout(&d.RebootTimeout), "time for a new boot, after which the node has failed"},
		{"recovery-timeout", ourOwn, perPool, "15m", timeout(&d.RecoveryTimeout), "time for the node's DaemonSets to be ready again, after which it has failed"},
		{"workload-timeout", ourOwn, perPool, "2m", duration(&d.WorkloadTimeout), "time for the pods that a drain has moved to be ready, before the next turn"},
		{"halt-on-workload-timeout", ourOwn, perPool, "true", boolean(&d.HaltOnWorkloadTimeout),
			"halt the roll if a moved workload's pod stays unready on a rebooted node for --workload-timeout"},
		{"probation", ourOwn, perPool, "30m", duration(&d.Probation), "time after its turn in which an unhealthy node halts the roll; 0 for none"},
		{"check-boot-id", ourOwn, perAgent, "true", boolean(&d.CheckBootID), "do nothing while the Node reports another boot id than the host"},
		{"reboot-loop-backoff", ourOwn, perAgent, "24h", timeout(&d.RebootLoopBackoff), "wait before rebooting again for a sentinel that survived its reboot"},
	}
}

func (d *draft) lockSettings() []setting {
	return []setting{
		{"concurrency", fromKured, perPool, "1", text("concurrency", &d.Concurrency, parsePositiveLimit),
			"most nodes of a pool out at one time: a number, or a percentage rounded down to at least 1"},
		{"canary-soak", ourOwn, perPool, "5m", duration(&d.CanarySoak), "time for which the first node of a roll must stay healthy before others go; 0 for no canary"},
		{"max-failed-nodes", ourOwn, fleetWide, "0", number("count", &d.MaxFailedNodes, 0, math.MaxInt32), "failed nodes to tolerate; one more halts the roll"},
		{"max-lost-nodes", ourOwn, fleetWide, "1", number("count", &d.MaxLostNodes, 0, math.MaxInt32),
			"nodes deleted after their reboot to tolerate; one more halts the roll"},
		{"lock-name", ourOwn, everyCommand, "noderota", text("name", &d.Lock.Name, parseObjectName), "name of the Lease that holds the lock"},
		{"lock-namespace", ourOwn, everyCommand, "", text("name", &d.Lock.Namespace, optional(parseNamespace)), "namespace of the Lease; empty for --ds-namespace"},
		{"lock-ttl", fromKured, perAgent, "30m", duration(&d.LockTTL), "silence after which a holder becomes a failed node; 0 for never"},
		{"lock-release-delay", fromKured, perPool, "0", duration(&d.LockReleaseDelay), "wait between a node's return and the next turn"},
		{"ds-namespace", fromKured, everyCommand, "kube-system", text("name", &d.Kured.Namespace, parseNamespace), "namespace of kured's DaemonSet"},
		{"ds-name", fromKured, everyCommand, "kured", text("name", &d.Kured.Name, parseObjectName),
			"name of kured's DaemonSet, whose lock is respected if it exists"},
		{"lock-annotation", fromKured, everyCommand, "weave.works/kured-node-lock", text("labelKey", &d.Kured.Annotation, parseKey),
			"annotation that holds kured's lock"},
	}
}

func (d *draft) drainSettings() []setting {
	return []setting{
		{"drain-delay", fromKured, perPool, "0", duration(&d.DrainDelay), "wait between the pre-reboot labels and the cordon"},
		{"drain-timeout", fromKured, perPool, "0", duration(&d.Drain.Timeout), "time after which a drain has failed; with 0, only one that makes no progress is rolled back"},
		{"force-reboot", fromKured, perAgent, "false", boolean(&d.ForceReboot), "reboot although the drain has failed"},
		{"drain-grace-period", fromKured, perPool, "-1", one(anInt, "seconds", &d.Drain.GracePeriod, input.ParseSeconds),
			"seconds that a pod gets to stop; negative for the pod's own"},
		{"drain-pod-selector", fromKured, perAgent, "", text("selector", &d.Drain.PodSelector, optional(parseSelector)), "label selector of the only pods to evict"},
		{"skip-wait-for-delete-timeout", fromKured, perPool, "0", one(anInt, "seconds", &d.Drain.SkipWaitForDeleteTimeout, parseSecondsOrNever),
			"stop waiting for a pod this many seconds past its deletion time; 0 for never"},
		{"volume-detach-timeout", ourOwn, perPool, "2m", duration(&d.Drain.VolumeTimeout), "longest wait for the evicted pods' volumes to detach"},
		{"surge", ourOwn, perPool, automatic, surge(&d.Drain),
			"start the replacement of a Deployment's lone replica before evicting it: auto where there is room, true always, false never"},
		{"surge-timeout", ourOwn, perPool, "10m", timeout(&d.Drain.SurgeTimeout), "time for the replacement of a workload's last ready pod to be ready, after which the node is restored"},
	}
}

func (d *draft) calendarSettings() []setting {
	open := calendar.Unrestricted()
	return []setting{
		{"window", ourOwn, perPool, "", many("windows", &d.days.Windows, parseWindow).splitAt(";").guarding(),
			`time for reboots, such as "mon-fri 22:00-04:00 Europe/Berlin" or "2nd tue 02:00-06:00"; any one opens`},
		{"blackout", ourOwn, perPool, "", adding("blackouts", &d.days.Blackouts, asIs).splitAt(",;").guarding(),
			`dates without reboots, such as "2026-12-24..2027-01-02"`},
		{"time-zone", fromKured, perPool, open.Zone, plain(&d.days.Zone), "zone of the times that name none: a tz name, or Local"},
		{"reboot-days", fromKured, perPool, strings.Join(open.Days, ","), many("days", &d.days.Days, asIs).withCommas().splitAt(",; "), "the only days for reboots"},
		{"start-time", fromKured, perPool, open.Start, text("timeOfDay", &d.days.Start, asIs), "first time of day for reboots"},
		{"end-time", fromKured, perPool, open.End, text("timeOfDay", &d.days.End, asIs), "last time of day for reboots"},
	}
}

func (d *draft) gateSettings() []setting {
	return []setting{
		{"quorum", ourOwn, perPool, "", adding("quorum", &d.Gates.Quorum, policy.ParseQuorum).splitAt(",;").guarding(),
			"KIND/NAMESPACE/NAME[=N|N%|majority] that must be ready on other nodes"},
		{"blocking-pod-selector", fromKured, perPool, "", adding("selectors", &d.Gates.BlockingPods, parseSelector).splitAt(";").joining(),
			"label selector of pods that keep their node from rebooting"},
		{"blocking-pod-timeout", ourOwn, perPool, "0", duration(&d.Gates.BlockingPodTimeout),
			"time from when those pods first block a node until they no longer do; 0 for never"},
		{"max-wait", ourOwn, perPool, "24h", duration(&d.MaxWait), "longest time for which a team's pods can delay a node, other than by a PDB; 0 for no limit"},
		{"cordon-blocked", ourOwn, perPool, automatic,
			text("limit", &d.Gates.CordonBlocked, policy.ParseLimit).orAutomatic(&d.Gates.NoCordonBlocked, func() bool { return d.Gates.CordonBlocked.Of(100) > 0 }),
			"most nodes to cordon while pods block them, so that no new ones start there: a number or a percentage; auto is one, for pods that ask to finish"},
		{"require", ourOwn, perPool, "", adding("requirements", &d.Gates.Require, policy.ParseRequirement).guarding(),
			"RESOURCE/[NAMESPACE/]NAME JSONPATH=VALUE that must be true before a turn starts; NAME may be *, and = may be !="},
		{"max-unready-nodes", ourOwn, perPool, "10%", text("limit", &d.Gates.MaxUnready, policy.ParseLimit),
			"most nodes NotReady outside any turn: a number, or a percentage rounded down"},
		{"max-cordoned-nodes", ourOwn, perPool, "", text("limit", &d.Gates.MaxCordoned, orNone(policy.ParseLimit)),
			"most nodes cordoned by others: a number or a percentage; empty for any"},
		{"topology-key", ourOwn, perPool, "", text("labelKey", &d.Gates.TopologyKey, optional(parseKey)),
			"node label whose value all nodes that are out at one time must share"},
	}
}

func (d *draft) alertSettings() []setting {
	return []setting{
		{"prometheus-url", fromKured, perAgent, "", text("url", &d.Alerts.Prometheus.URL, optional(alerts.ParseURL)),
			"Prometheus whose pending and firing alerts block reboots"},
		{"alertmanager-url", ourOwn, perAgent, "", text("url", &d.Alerts.Alertmanager.URL, optional(alerts.ParseURL)),
			"Alertmanager whose alerts block reboots, unless silenced or inhibited"},
		{"alert-filter-regexp", fromKured, perPool, "", text("regexp", &d.Gates.Alerts.NameFilter, optional(asTyped(alerts.ParseNameFilter))),
			"names of alerts to ignore; not anchored"},
		{"alert-filter-match-only", fromKured, perPool, "false", boolean(&d.Gates.Alerts.MatchOnly), "let only the names that match --alert-filter-regexp block"},
		{"alert-firing-only", fromKured, perPool, "false", boolean(&d.Gates.Alerts.FiringOnly), "ignore pending alerts"},
		{"alert-match", ourOwn, perPool, "", many("texts", &d.Gates.Alerts.Match, asTyped(alerts.ParseSelector)).joining(),
			`label matchers of the only alerts that block, such as severity="critical"`},
		{"alert-ignore", ourOwn, perPool, "", many("texts", &d.Gates.Alerts.Ignore, asTyped(alerts.ParseSelector)).joining(),
			`label matchers of alerts to ignore, such as namespace=~"dev-.*"`},
		{"alert-query", ourOwn, perPool, "", adding("texts", &d.Gates.Alerts.Queries, asTyped(alerts.ParseQuery)),
			"PromQL that blocks while it returns any series; $node is the node's name"},
		{"alert-timeout", ourOwn, perPool, alerts.DefaultTimeout.String(), timeout(&d.Gates.Alerts.Timeout),
			"time for one check of all sources, after which the gate is closed"},
	}
}

func (d *draft) hookSettings() []setting {
	return []setting{
		{"hook", ourOwn, perAgent, "", many("hookFlags", &d.hooks, asIs),
			"STAGE[,name:NAME][,timeout:TIME][,pool:POOL]=TARGET to run at before-drain, before-reboot, after-boot or finally: a URL, url-file:PATH, exec:COMMAND or daemonset:NAMESPACE/NAME"},
		{"hook-timeout", ourOwn, perAgent, "10m", timeout(&d.Hooks.Timeout), "time after which a hook that has no timeout of its own has failed"},
		{"hook-ca-file", ourOwn, perAgent, "", plain(&d.Hooks.CAFile), "PEM file with the authorities to trust for https hooks"},
	}
}

func (d *draft) markSettings() []setting {
	return []setting{
		{"pre-reboot-node-labels", fromKured, perAgent, "", many("nodeLabels", &d.Marks.PreRebootLabels, parseLabel).withCommas().splitAt(","),
			"key=value labels to set before the cordon"},
		{"post-reboot-node-labels", fromKured, perAgent, "", many("nodeLabels", &d.Marks.PostRebootLabels, parseLabel).withCommas().splitAt(","),
			"key=value labels to set once the node is back"},
		{"prefer-no-schedule-taint", fromKured, perAgent, "", text("labelKey", &d.Marks.PreferNoScheduleTaint, optional(parseKey)),
			"key of a PreferNoSchedule taint for nodes that wait for their turn"},
		{"annotate-nodes", fromKured, perAgent, "false", boolean(&d.Marks.AnnotateNodes), "set kured's reboot-in-progress and most-recent-reboot-needed annotations"},
		{"node-conditions", ourOwn, perAgent, "false", boolean(&d.Marks.Conditions),
			"show a turn as the Node conditions MaintenancePlanned, MaintenanceInProgress, DrainInProgress and Drained; needs the right to patch nodes/status"},
		{"exclude-from-load-balancers", ourOwn, perAgent, "true", boolean(&d.Gates.LeavesBalancers), "take the node out of external load balancers during its turn"},
		{"load-balancer-delay", ourOwn, perPool, "1m", duration(&d.BalancerDelay),
			"time that a load balancer needs to stop sending to a node; only with a LoadBalancer Service"},
		{"load-balancer-return", ourOwn, perPool, "5m", duration(&d.BalancerReturn),
			"time that it needs to take a node back, in which the last node inside it waits"},
	}
}

func (d *draft) notifySettings() []setting {
	return []setting{
		{"notify-url", fromKured, perAgent, "", text("text", &d.Notify.URL, optional(notify.ParseURL)), "shoutrrr URL for notifications"},
		{"message-template-drain", fromKured, perAgent, "Draining node %s", text("message", &d.Notify.Drain, notify.ParseTemplate),
			"message before the drain; %s is the node; empty for none"},
		{"message-template-reboot", fromKured, perAgent, "Rebooting node %s", text("message", &d.Notify.Reboot, notify.ParseTemplate), "message before the reboot"},
		{"message-template-uncordon", fromKured, perAgent, "Node %s rebooted & uncordoned successfully!", text("message", &d.Notify.Uncordon, notify.ParseTemplate),
			"message once the node is back"},
		{"slack-hook-url", fromKured, perAgent, "", plain(&d.slackHook), "Slack webhook; deprecated, and --notify-url wins"},
		{"slack-username", fromKured, perAgent, "kured", plain(new(string)), "has no effect, as in kured"},
		{"slack-channel", fromKured, perAgent, "", plain(new(string)), "has no effect, as in kured"},
	}
}

func loginSettings(product string, server *alerts.Server) []setting {
	prefix := strings.ToLower(product)
	return []setting{
		{prefix + "-bearer-token-file", ourOwn, perAgent, "", plain(&server.BearerTokenFile), "file with a bearer token for " + product},
		{prefix + "-username", ourOwn, perAgent, "", plain(&server.Username), "user for basic authentication at " + product},
		{prefix + "-password-file", ourOwn, perAgent, "", plain(&server.PasswordFile), "file with that user's password"},
		{prefix + "-ca-file", ourOwn, perAgent, "", plain(&server.CAFile), "PEM file with the authorities to trust for " + product},
		{prefix + "-headers-file", ourOwn, perAgent, "", plain(&server.HeadersFile), `file of "Name: value" lines to send to ` + product},
	}
}
