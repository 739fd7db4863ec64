package agent

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/noderota/noderota/internal/agent/host"
	"github.com/noderota/noderota/internal/cluster/kube"
)

// hostMachine keeps a host's slow calls out of the reconciles, which must go on renewing the lock.
type hostMachine struct {
	life    context.Context
	host    host.Host
	log     logrus.FieldLogger
	changed func()

	sentinel atomic.Pointer[sentinelReading]
}

type sentinelReading struct {
	set bool
	err error
}

// watchMachine returns once the sentinel has given its first answer: no step may take "unknown" for "no".
func watchMachine(life context.Context, h host.Host, period time.Duration, log logrus.FieldLogger, changed func()) *hostMachine {
	m := &hostMachine{life: life, host: h, log: log, changed: changed}
	m.sentinel.Store(&sentinelReading{})
	touched := kube.NewSignal()
	h.WatchSentinel(life, touched.Raise)
	m.readSentinel()
	go func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-life.Done():
				return
			case <-ticker.C:
			case <-touched:
			}
			m.readSentinel()
		}
	}()
	return m
}

func (m *hostMachine) readSentinel() {
	set, err := m.host.RebootRequired(m.life)
	if m.life.Err() != nil {
		return
	}
	last := m.sentinel.Swap(&sentinelReading{set, err})
	if last.set == set && fmt.Sprint(last.err) == fmt.Sprint(err) {
		return
	}
	if err != nil {
		m.log.WithError(err).Warn("the sentinel gave no answer, which counts as no reboot")
	}
	m.changed()
}

func (m *hostMachine) Boot() (host.Boot, error) { return m.host.Boot() }

func (m *hostMachine) Sentinel() (bool, error) {
	reading := m.sentinel.Load()
	return reading.set, reading.err
}

func (m *hostMachine) Reboot(done func(error)) {
	if m.life.Err() != nil {
		return
	}
	go func() {
		done(m.host.Reboot(m.life))
		m.changed()
	}()
}
