package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
)

// idleRebuildDelay leaves the rebuilding of a lost lock to the nodes that need it, if there are any.
const idleRebuildDelay = 10 * time.Second

// startUp is the work that an agent does once.
type startUp struct {
	published, inherited  bool
	sawLock               bool
	lostLockAt, inheritAt time.Time
}

// prepare sees to it that there is a lock, that it shows our settings, and that kured left us no turn.
func (p *pass) prepare(ctx context.Context) (progress, error) {
	if errors.Is(p.decoded.lockErr, lease.ErrMissing) {
		return p.rebuildLock(ctx)
	}
	if !p.hasLock() {
		return settled, nil
	}
	p.start.sawLock, p.start.lostLockAt = true, time.Time{}
	// A kured that was stopped only after our start shows in what the next node waits for.
	blocked := p.lock().Next.Blocked
	named := blocked.Gate == turn.GateKuredLock && blocked.Subject == p.name()
	if (!p.start.inherited || named) && p.isDue(p.start.inheritAt) {
		p.start.inheritAt = p.now.Add(longestRetry)
		return again, p.inherit(ctx)
	}
	if p.start.published {
		return settled, nil
	}
	ours, err := lease.EncodePolicy(p.settings)
	if p.start.published = ours == p.decoded.lease.Annotations[lease.SettingsAnnotation]; p.start.published || err != nil {
		return settled, err
	}
	return again, p.editLock(ctx, func(*lock.State) {})
}

func (p *pass) rebuildLock(ctx context.Context) (progress, error) {
	if p.start.lostLockAt.IsZero() {
		p.start.lostLockAt = p.now
	}
	var delay time.Duration
	switch phase := p.record().Phase; {
	case !p.start.sawLock || phase.IsOut():
	case phase == turn.Waiting:
		delay = p.stagger(p.queue.waiting)
	default:
		delay = idleRebuildDelay + time.Duration(p.spread*float64(time.Minute))
	}
	if !p.isDue(p.start.lostLockAt.Add(delay)) {
		return settled, nil
	}
	inTurn, err := p.Cluster.NodesInTurn(ctx)
	if err == nil {
		err = p.writeLock(ctx, lock.Rebuild(inTurn, p.now, p.Config.LockTTL))
	}
	// A node that is on its way back needs no lock for that.
	if returning := p.record().Recovery.Booted || p.record().Phase == turn.RollingBack; returning && err != nil && !kube.LostRace(err) {
		p.wakeBy(p.now.Add(longestRetry))
		return settled, nil
	}
	if err != nil {
		return settled, fmt.Errorf("creating the lock: %w", err)
	}
	return again, nil
}

// inherit takes over the turn that kured began on this node, if there is one.
func (p *pass) inherit(ctx context.Context) error {
	if p.record().Phase.IsOut() && !p.record().Inherited {
		p.start.inherited = true
		return nil
	}
	stored, err := p.Cluster.KuredLock(ctx, Fresh)
	if err != nil {
		// The gate reads the same lock, so no turn begins meanwhile.
		p.Log.WithError(err).Warn("cannot tell yet whether kured left a turn on this node")
		return nil
	}
	// An annotation that cannot be read names no node; the gate reports it.
	entries, _ := lock.ParseKured(stored)
	entries = p.lock().Unspent(entries, p.now)
	if i := slices.IndexFunc(entries, func(e lock.KuredEntry) bool { return e.Node == p.name() }); i >= 0 {
		if err := p.takeOver(ctx, entries[i]); err != nil {
			p.start.inherited, p.start.inheritAt = false, time.Time{}
			return err
		}
	}
	p.start.inherited = true
	return nil
}

func (p *pass) takeOver(ctx context.Context, entry lock.KuredEntry) error {
	if !p.record().Inherited {
		if err := p.editNode(ctx, func(d *node.Draft) { p.recordInherited(d, entry) }); err != nil {
			return err
		}
		p.Log.Info("taking over the turn that kured began")
	}
	return p.editLock(ctx, func(s *lock.State) {
		s.Put(lock.HolderFor(p.self(), *p.record(), p.now, p.Config.LockTTL))
		s.Spend(entry)
	})
}

func (p *pass) recordInherited(d *node.Draft, entry lock.KuredEntry) {
	r := &d.Record
	r.Inherited, r.Queue = true, turn.NewQueue(p.now)
	if p.self().Spec.Unschedulable {
		r.Unschedulable = &entry.Metadata.Unschedulable
	}
	d.InheritWaitingMarks(p.Config.Marks.PreferNoScheduleTaint, p.Config.Marks.AnnotateNodes)
	if p.sentinel {
		p.markTurn(d)
		return
	}
	r.Enter(turn.Recovering, p.now)
	r.Recovery.Booted, r.Deadline = true, p.now.Add(p.Config.RecoveryTimeout)
}
