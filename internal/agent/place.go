package agent

import (
	"context"
	"time"

	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
)

const (
	// A holder renews this many times within --lock-ttl, so that it can miss a few.
	renewalsPerTTL = 4
	longestRenewal = 5 * time.Minute
)

// wait ends a pass within a turn.
func (p *pass) wait(ctx context.Context, cause turn.Block) (progress, error) {
	if err := p.keepPlace(ctx); err != nil {
		return settled, err
	}
	if err := p.announce(ctx, cause); err != nil {
		return settled, err
	}
	return p.serveQueue(ctx)
}

// keepPlace renews the node's entry, and has it mirror the record.
func (p *pass) keepPlace(ctx context.Context) error {
	place, holds := p.place()
	switch {
	case !holds:
		return nil
	case p.record().Unlocked:
		return p.release(ctx)
	}
	interval := min(p.Config.LockTTL/renewalsPerTTL, longestRenewal)
	wanted := p.entryFor(*p.record())
	wanted.Renewed = place.Renewed
	if wanted == place && (interval == 0 || !p.isDue(place.Renewed.Add(interval))) {
		return nil
	}
	if interval > 0 {
		p.wakeBy(p.now.Add(interval))
	}
	return p.confirmPlace(ctx, *p.record())
}

// confirmPlace succeeds only if the lock, with our place and its pause, is still as this step saw it.
func (p *pass) confirmPlace(ctx context.Context, record turn.Record) error {
	return p.editLock(ctx, func(s *lock.State) { s.Put(p.entryFor(record)) })
}

func (p *pass) entryFor(record turn.Record) lock.Holder {
	place, _ := p.place()
	entry := lock.HolderFor(p.self(), record, p.now, p.Config.LockTTL)
	entry.Since = place.Since
	// Its place may have gone to another node, so only a new boot clears a node that was written off.
	if entry.Failure == "" && !record.Recovery.Booted {
		entry.Failure = place.Failure
	}
	return entry
}
