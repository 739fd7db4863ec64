// Package config turns flags, the environment and a YAML file into checked settings.
package config

import (
	"errors"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/noderota/noderota/internal/agent/alerts"
	"github.com/noderota/noderota/internal/agent/host"
	"github.com/noderota/noderota/internal/agent/notify"
	"github.com/noderota/noderota/internal/rota/policy/calendar"
	"github.com/noderota/noderota/internal/support/logging"
)

// Agent holds every setting of the agent. The flags' texts in flags.go say what each means.
type Agent struct {
	NodeID         string
	DryRun         bool
	Period         time.Duration
	LogFormat      string
	MetricsAddress string

	Lock                        Lock
	Concurrency, MaxFailedNodes int
	LockTTL, LockReleaseDelay   time.Duration

	Host                                                                            host.Settings
	RebootDelay, RebootTimeout, RecoveryTimeout, WorkloadTimeout, RebootLoopBackoff time.Duration

	ForceReboot bool
	DrainDelay  time.Duration
	Drain       Drain

	Gates  Gates
	Alerts alerts.Settings
	Marks  Marks
	Notify notify.Settings
}

// Drain says how a node is emptied. Agents publish it beside the lock.
type Drain struct {
	// Timeout is zero for none.
	Timeout time.Duration `json:"timeout"`
	// GracePeriod is in seconds, and negative for each pod's own.
	GracePeriod int    `json:"gracePeriod"`
	PodSelector string `json:"podSelector"`
	// SkipWaitForDeleteTimeout is in seconds, and zero for never.
	SkipWaitForDeleteTimeout int           `json:"skipWaitForDeleteTimeout"`
	Surge                    bool          `json:"surge"`
	SurgeTimeout             time.Duration `json:"surgeTimeout"`
	VolumeTimeout            time.Duration `json:"volumeTimeout"`
}

// Gates are the settings that agents publish beside the lock. They hold no secret.
type Gates struct {
	Calendar calendar.Calendar `json:"calendar"`
	// BlockingPods holds label selectors.
	BlockingPods []string `json:"blockingPods,omitempty"`
	Quorum       []Quorum `json:"quorum,omitempty"`
	MaxUnready   Limit    `json:"maxUnready"`
	// MaxCordoned is nil when cordoned nodes do not count.
	MaxCordoned *Limit `json:"maxCordoned,omitempty"`
	TopologyKey string `json:"topologyKey,omitempty"`
}

// Marks are what a turn writes on its Node for others to see.
type Marks struct {
	PreRebootLabels, PostRebootLabels []Label
	PreferNoScheduleTaint             string
	AnnotateNodes                     bool
	ExcludeFromLoadBalancers          bool
}

// ParseAgent is LoadAgent for a command line, without the warnings.
func ParseAgent(args, env []string) (Agent, error) {
	flags := pflag.NewFlagSet("agent", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	AgentFlags(flags)
	if err := flags.Parse(args); err != nil {
		return Agent{}, err
	}
	if err := NoArguments(flags.Args()); err != nil {
		return Agent{}, err
	}
	agent, _, err := LoadAgent(flags, env)
	return agent, err
}

// NoArguments does not repeat a stray argument: it may be a secret that a space cut off from its flag.
func NoArguments(args []string) error {
	if len(args) > 0 {
		return errors.New("the agent takes no arguments; write a flag's value as --flag=value")
	}
	return nil
}

// LoadAgent resolves and checks the flags that AgentFlags defined, once they are parsed.
// Its error is one line that names the first bad setting. It uses no network.
func LoadAgent(flags *pflag.FlagSet, env []string) (agent Agent, warnings []string, err error) {
	if warnings, err = Resolve(flags, env); err != nil {
		return Agent{}, nil, err
	}
	r := &reader{flags: flags, warnings: append(warnings, strayVariables(flags, readEnvironment(env))...)}
	agent = r.agent()
	if agent.NodeID == "" {
		r.fail("node-id", errors.New("it is required; set NODEROTA_NODE_ID from the pod's spec.nodeName"))
	}
	if r.err != nil {
		return Agent{}, nil, r.err
	}
	return agent, r.warnings, nil
}

func (r *reader) agent() Agent {
	return Agent{
		NodeID:         optional(r, "node-id", parseObjectName),
		DryRun:         r.boolean("dry-run"),
		Period:         r.positiveDuration("period"),
		LogFormat:      r.choice("log-format", logging.Text, logging.JSON),
		MetricsAddress: net.JoinHostPort(optional(r, "metrics-host", parseHost), strconv.Itoa(r.integer("metrics-port", 0, 65535))),

		Lock:             r.lock(),
		Concurrency:      r.integer("concurrency", 1, unbounded),
		MaxFailedNodes:   r.integer("max-failed-nodes", 0, unbounded),
		LockTTL:          r.duration("lock-ttl"),
		LockReleaseDelay: r.duration("lock-release-delay"),

		Host:              r.host(),
		RebootDelay:       r.duration("reboot-delay"),
		RebootTimeout:     r.positiveDuration("reboot-timeout"),
		RecoveryTimeout:   r.positiveDuration("recovery-timeout"),
		WorkloadTimeout:   r.duration("workload-timeout"),
		RebootLoopBackoff: r.positiveDuration("reboot-loop-backoff"),

		ForceReboot: r.boolean("force-reboot"),
		DrainDelay:  r.duration("drain-delay"),
		Drain:       r.drain(),

		Gates:  r.gates(),
		Alerts: r.alerts(),
		Marks:  r.marks(),
		Notify: r.notify(),
	}
}
