package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/noderota/noderota/internal/agent/host"
	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/turn"
)

// flushTimeout is how long a slow notification service can hold up a reboot.
const flushTimeout = 10 * time.Second

// attempt is this process's own knowledge of one reboot, which the record's deadline identifies.
type attempt struct {
	deadline time.Time

	mu    sync.Mutex
	state turn.Attempt
}

func (a *attempt) of(record *turn.Record) turn.Attempt {
	if a == nil || !a.deadline.Equal(record.Deadline) {
		return turn.Attempt{Repeat: true}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.state
}

func (a *attempt) reach(stage turn.Stage, refusal string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.state.Stage, a.state.Refusal = stage, refusal
}

func (p *pass) recordReboot(ctx context.Context) error {
	pods, err := p.Cluster.Pods(ctx, Fresh)
	if err != nil {
		return fmt.Errorf("listing the node's pods: %w", err)
	}
	_, heartbeat := node.Readiness(p.self())
	record := *p.record()
	record.Enter(turn.Rebooting, p.now)
	record.Deadline = p.now.Add(p.Config.RebootTimeout)
	record.Reboot = turn.Reboot{From: p.boot, Heartbeat: heartbeat, Daemons: readyDaemons(pods)}
	if request, found := p.self().Annotations[node.RequestAnnotation]; found {
		record.Reboot.Request = &request
	}
	// The deadline goes into the lock too, since others must act on it while this agent is down.
	if err := p.confirmPlace(ctx, record); err != nil {
		return err
	}
	// Set before the write, whose reply may be lost.
	p.attempt = &attempt{deadline: record.Deadline}
	if err := p.editNode(ctx, func(d *node.Draft) { d.Record = record }); err != nil {
		return err
	}
	p.show(turn.Block{})
	p.tell(report.Rebooting, "asking the host to reboot")
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	p.Reporter.Flush(ctx)
	return nil
}

// viewIsCurrent asks the API server, since a reboot is the one effect that no version can guard.
func (p *pass) viewIsCurrent(ctx context.Context) (bool, error) {
	lease, err := p.lease.Refresh(ctx)
	if err != nil || lease == nil || lease.ResourceVersion != p.decoded.lease.ResourceVersion {
		return false, err
	}
	self, err := p.node.Refresh(ctx)
	return err == nil && self != nil && self.ResourceVersion == p.self().ResourceVersion, err
}

func (p *pass) askReboot(ctx context.Context) error {
	if current, err := p.viewIsCurrent(ctx); !current {
		return err
	}
	if deadline := p.record().Deadline; p.attempt == nil || !p.attempt.deadline.Equal(deadline) {
		p.attempt = &attempt{deadline: deadline, state: turn.Attempt{Repeat: true}}
	}
	current, log := p.attempt, p.Log
	current.reach(turn.Trying, "")
	p.Machine.Reboot(func(err error) {
		if errors.Is(err, host.ErrRefused) {
			log.WithError(err).Error("the host refused to reboot")
			current.reach(turn.Refused, err.Error())
			return
		}
		if err != nil {
			log.WithError(err).Warn("the reboot gave no clear answer; the host may still go down")
		}
		current.reach(turn.Accepted, "")
	})
	return nil
}
