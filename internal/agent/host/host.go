// Package host reads the state of the machine under a node, and reboots it.
package host

import (
	"context"
	"errors"
	"time"
)

// Boot tells one run of a host from the next. Nodes that are containers keep the kernel's id,
// so PID 1's start time is part of it.
type Boot struct {
	ID          string `json:"id"`
	InitStarted uint64 `json:"initStarted"`
}

// Host is the machine that an agent runs on.
type Host interface {
	Boot() (Boot, error)
	// RebootRequired asks the sentinel. An error means no.
	RebootRequired(ctx context.Context) (bool, error)
	// WatchSentinel returns at once, and until ctx ends calls changed whenever the sentinel file
	// may have come or gone. A sentinel command cannot be watched.
	WatchSentinel(ctx context.Context, changed func())
	// Reboot asks for the reboot. After any error but ErrRefused the host may still go down.
	// The end of ctx stops the waiting, never the command.
	Reboot(ctx context.Context) error
}

// ErrRefused marks a reboot that plainly did not begin.
var ErrRefused = errors.New("the reboot was refused")

// Method is a way to reboot.
type Method string

// The values of --reboot-method.
const (
	ByCommand Method = "command"
	BySignal  Method = "signal"
)

// Settings say how to learn that a reboot is due, and how to ask for it.
type Settings struct {
	SentinelFile string
	// SentinelCommand replaces the file, and asks for a reboot by exiting with SentinelExitCode.
	SentinelCommand  []string
	SentinelExitCode int
	SentinelTimeout  time.Duration

	Method  Method
	Command []string
	Signal  int
	// ObserveOnly makes a host that refuses to reboot, and so needs no right to.
	ObserveOnly bool
}
