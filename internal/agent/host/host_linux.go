package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/sirupsen/logrus"
)

type machine struct {
	settings Settings
	log      logrus.FieldLogger
}

// New returns the machine whose PID 1 this process sees. It fails where it can tell that
// the process lacks what the settings need.
func New(settings Settings, log logrus.FieldLogger) (Host, error) {
	m := machine{settings, log}
	if err := m.checkAccess(); err != nil {
		return nil, err
	}
	if _, err := m.Boot(); err != nil {
		return nil, err
	}
	return m, nil
}

func (machine) Boot() (Boot, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return Boot{}, fmt.Errorf("reading the boot id: %w", err)
	}
	stat, err := os.ReadFile("/proc/1/stat")
	if err != nil {
		return Boot{}, fmt.Errorf("reading PID 1's start time: %w", err)
	}
	started, err := startTime(string(stat))
	if err != nil {
		return Boot{}, fmt.Errorf("reading PID 1's start time: %w", err)
	}
	return Boot{ID: strings.TrimSpace(string(id)), InitStarted: started}, nil
}

// startTime reads field 22 of /proc/PID/stat. Field 2, the name, may hold spaces and brackets.
func startTime(stat string) (uint64, error) {
	const index = 22 - 3
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= index {
		return 0, errors.New("too few fields")
	}
	return strconv.ParseUint(fields[index], 10, 64)
}

func (m machine) RebootRequired(ctx context.Context) (bool, error) {
	if len(m.settings.SentinelCommand) == 0 {
		return fileExists(m.settings.SentinelFile)
	}
	command, err := startOnHost(m.settings.SentinelCommand)
	if err != nil {
		return false, fmt.Errorf("the sentinel command did not start: %w", err)
	}
	limit := m.settings.SentinelTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %s (--reboot-sentinel-timeout)", limit))
	defer cancel()
	end, err := command.wait(ctx)
	if err != nil {
		command.kill()
		return false, fmt.Errorf("the sentinel command was stopped: %w", err)
	}
	switch due := m.settings.SentinelExitCode; {
	case end.code == due:
		return true, nil
	case end.code == 0, end.code == 1 && due == 0:
		return false, nil
	default:
		return false, fmt.Errorf("the sentinel command ended with %s", end)
	}
}

func (m machine) WatchSentinel(ctx context.Context, changed func()) {
	if len(m.settings.SentinelCommand) == 0 {
		go watchFile(ctx, m.settings.SentinelFile, recheckInterval, changed, m.log)
	}
}

func (m machine) Reboot(ctx context.Context) error {
	switch {
	case m.settings.ObserveOnly:
		return fmt.Errorf("%w: this is a dry run", ErrRefused)
	case m.settings.Method == BySignal:
		if err := syscall.Kill(1, syscall.Signal(m.settings.Signal)); err != nil {
			return fmt.Errorf("%w: sending signal %d to PID 1: %w", ErrRefused, m.settings.Signal, err)
		}
		return nil
	default:
		return m.runRebootCommand(ctx)
	}
}

func (m machine) runRebootCommand(ctx context.Context) error {
	command, err := startOnHost(m.settings.Command)
	if err != nil {
		return fmt.Errorf("%w: the command did not start: %w", ErrRefused, err)
	}
	end, err := command.wait(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("the reboot command is still running: %w", err)
	case end.code == 0:
		return nil
	case end.wasKilled():
		// A shutdown that has begun ends its own command this way.
		return fmt.Errorf("the reboot command ended with %s", end)
	default:
		return fmt.Errorf("%w: the command ended with %s", ErrRefused, end)
	}
}

func (m machine) Describe() Description {
	return Description{Sentinel: m.settings.SentinelFile, Method: string(m.settings.Method)}
}
func (machine) RebootReason(context.Context) string  { return "" }
func (machine) Busy(context.Context) (string, error) { return "", nil }
func (machine) CanReboot(context.Context) error      { return nil }
