package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/noderota/noderota/internal/agent/report"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/lock"
)

// longestSighting is twice the time between a live holder's renewals.
const longestSighting = 2 * longestRenewal

// sighting is since when this agent has seen a holder's entry unchanged, by its own clock.
// An outage clears the sightings: a holder was not silent if nobody could have heard it.
type sighting struct {
	entry lock.Holder
	since time.Time
}

func (p *pass) sightHolders() {
	seen := make([]sighting, len(p.lock().Holders))
	for i, h := range p.lock().Holders {
		seen[i] = sighting{h, p.sightedSince(h)}
	}
	p.holders = seen
}

func (p *pass) sightedSince(h lock.Holder) time.Time {
	if i := slices.IndexFunc(p.holders, func(s sighting) bool { return s.entry == h }); i >= 0 {
		return p.holders[i].since
	}
	return p.now
}

// isOverdue needs the holder's timestamps and this agent's own sighting to agree, so that skew fails no live node.
func (p *pass) isOverdue(h lock.Holder) bool {
	at := h.OverdueAt()
	return !at.IsZero() && p.isDue(at) && p.isDue(p.sightedSince(h).Add(min(at.Sub(h.Renewed), longestSighting)))
}

// holdersInTrouble tells whether another Node's entry needs looking after, and asks for a pass when one will.
func (p *pass) holdersInTrouble() bool {
	own, _ := p.place()
	trouble := false
	for _, h := range p.lock().Holders {
		predecessor := h.Node == p.name() && h.UID != p.self().UID
		if predecessor || ((h != own || h.Kind == lock.Retire) && (h.Failure != "" || p.isOverdue(h))) {
			trouble = true
		}
	}
	if !trouble {
		p.queue.troubleAt = time.Time{}
	} else if p.queue.troubleAt.IsZero() {
		p.queue.troubleAt = p.now
	}
	return trouble
}

// tendHolders frees the places of deleted nodes, and writes down which nodes have failed.
func (p *pass) tendHolders(ctx context.Context, nodes []node.Summary) (progress, error) {
	state := p.lock().Clone()
	var failed []lock.Holder
	for _, h := range p.lock().Holders {
		switch gone, err := p.isGone(ctx, h, nodes); {
		case err != nil:
			return settled, err
		case gone:
			state.Release(h.Node)
		case p.isOverdue(h) && state.ExpireHolder(h, p.now):
			failed = append(failed, h)
		}
	}
	if slices.Equal(state.Holders, p.lock().Holders) {
		return settled, nil
	}
	if err := p.writeLock(ctx, state); err != nil {
		return settled, err
	}
	for _, h := range failed {
		p.tellAbout(h.Node, h.UID, report.NodeFailed, fmt.Sprintf("node %s has failed: %s", h.Node, h.Trouble(p.now)))
	}
	return again, nil
}

// isGone tells whether a holder's Node was deleted or unlocked. It trusts no watch for that.
func (p *pass) isGone(ctx context.Context, h lock.Holder, nodes []node.Summary) (bool, error) {
	present := func(n node.Summary) bool {
		return n.Name == h.Node && n.UID == h.UID && (!n.Unlocked || h.Kind == lock.Retire)
	}
	if slices.ContainsFunc(nodes, present) {
		return false, nil
	}
	fetched, err := p.Cluster.FetchNode(ctx, h.Node)
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("reading Node %s: %w", h.Node, err)
	}
	return !present(node.Summarize(fetched)), nil
}
