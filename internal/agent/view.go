package agent

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/gate"
	"github.com/noderota/noderota/internal/rota/lock"
	"github.com/noderota/noderota/internal/turn"
)

// view is what one step decides on. Every write is guarded by the versions in it.
type view struct {
	now      time.Time
	sentinel bool
	boot     turn.Boot
}

// decoded keeps the Node and the Lease with their annotations read, for as long as they stay the same.
type decoded struct {
	self    *corev1.Node
	summary node.Summary
	record  turn.Record

	lease *coordinationv1.Lease
	lock  lock.State
	// lockErr is why there is no usable lock. The state is then empty.
	lockErr error
}

func (p *pass) observe(ctx context.Context) error {
	p.now = p.Clock.Now().UTC().Truncate(tick)
	p.sentinel = p.Machine.SentinelIsSet()
	self, err := p.node.Get(ctx)
	if err != nil {
		p.holders = nil
		return fmt.Errorf("reading Node %s: %w", p.Config.NodeID, err)
	}
	if self == nil {
		p.decoded.self, p.decoded.record = nil, turn.Record{}
		return stuck{turn.Block{Gate: turn.GateIdentity, Subject: "node-id", Reason: fmt.Sprintf("there is no Node %q; check --node-id", p.Config.NodeID)}}
	}
	lease, err := p.lease.Get(ctx)
	if err != nil {
		p.holders = nil
		return fmt.Errorf("reading Lease %s/%s: %w", p.Config.Lock.Namespace, p.Config.Lock.Name, err)
	}
	p.decoded.setLease(lease)
	if err := p.decoded.setNode(self); err != nil {
		return stuck{turn.Block{Gate: turn.GateLock, Subject: self.Name, Reason: err.Error()}}
	}
	boot, err := p.Machine.Boot()
	if err != nil {
		return stuck{turn.Block{Gate: turn.GateIdentity, Subject: "boot", Reason: "cannot read the host's boot: " + err.Error()}}
	}
	p.boot = turn.Boot(boot)
	// The reads may have taken a while.
	p.now = p.Clock.Now().UTC().Truncate(tick)
	p.sightHolders()
	return nil
}

func (d *decoded) setNode(self *corev1.Node) error {
	if d.self == self {
		return nil
	}
	record, err := node.RecordOf(self)
	if err == nil {
		d.self, d.summary, d.record = self, node.SummarizeWith(self, record), record
	}
	return err
}

func (d *decoded) setLease(l *coordinationv1.Lease) {
	if l == nil || d.lease != l {
		d.lease = l
		d.lock, d.lockErr = lease.StateOf(l)
	}
}

func (p *pass) name() string         { return p.Config.NodeID }
func (p *pass) self() *corev1.Node   { return p.decoded.self }
func (p *pass) record() *turn.Record { return &p.decoded.record }
func (p *pass) lock() *lock.State    { return &p.decoded.lock }

// hasLock tells whether there is a lock that this release can read.
func (p *pass) hasLock() bool { return p.decoded.lockErr == nil }

// place is this node's entry in the lock. One of an earlier Node of the same name, or of a drain, is not ours.
func (p *pass) place() (lock.Holder, bool) {
	h, found := p.lock().Holder(p.name())
	return h, found && h.UID == p.self().UID && h.Kind == lock.Reboot
}

func (p *pass) requested() bool {
	_, found := p.self().Annotations[node.RequestAnnotation]
	return found
}

func (p *pass) facts() turn.Facts {
	c := p.Config
	place, holds := p.place()
	ready, heartbeat := node.Readiness(p.self())
	f := turn.Facts{
		Now: p.now, Record: *p.record(), Findings: p.findings,
		Settings: turn.Settings{
			DrainDelay: c.DrainDelay, DrainTimeout: c.Drain.Timeout, RebootDelay: c.RebootDelay,
			WorkloadTimeout: c.WorkloadTimeout, ReleaseDelay: c.LockReleaseDelay, ForceReboot: c.ForceReboot,
		},
		Sentinel: p.sentinel, Requested: p.requested(),
		HoldsLock: holds, WrittenOff: holds && place.Failure != "", Cordoned: p.self().Spec.Unschedulable,
		Boot: p.boot, NodeBootID: p.self().Status.NodeInfo.BootID, Ready: ready, Heartbeat: heartbeat,
		Attempt: p.attempt.of(p.record()),
	}
	if f.Record.Phase != turn.Idle {
		f.Window = p.heed(gate.Window(c.Gates.Calendar, p.now)).Block
	}
	f.Pause = p.heed(gate.Pause(p.lock().Pause, p.now)).Block
	return f
}

func (p *pass) gateCase() gate.Case {
	return gate.Case{Self: p.decoded.summary, Lock: *p.lock(), Settings: p.settings, Now: p.now}
}

// editNode writes the edit, unless it changes nothing.
func (p *pass) editNode(ctx context.Context, edit func(*node.Draft)) error {
	draft := node.Edit(p.self(), *p.record())
	edit(draft)
	changed, err := draft.Node()
	if err != nil || !node.Differs(p.self(), changed) {
		return err
	}
	written, err := p.node.Swap(ctx, p.self(), changed)
	if err != nil {
		return fmt.Errorf("writing Node %s: %w", p.name(), err)
	}
	return p.decoded.setNode(written)
}

// editLock always writes, so that its success proves that the lock still is as the view shows it.
func (p *pass) editLock(ctx context.Context, edit func(*lock.State)) error {
	if err := p.decoded.lockErr; err != nil {
		return stuck{turn.Block{Gate: turn.GateLock, Reason: err.Error()}}
	}
	state := p.lock().Clone()
	edit(&state)
	return p.writeLock(ctx, state)
}

func (p *pass) writeLock(ctx context.Context, state lock.State) error {
	changed, err := lease.WithState(p.decoded.lease, p.Config.Lock, state)
	if err != nil {
		return err
	}
	if !p.start.published || changed.Annotations[lease.SettingsAnnotation] == "" {
		settings, err := lease.EncodePolicy(p.settings)
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, lease.SettingsAnnotation, settings)
	}
	written, err := p.lease.Swap(ctx, p.decoded.lease, changed)
	if err != nil {
		return err
	}
	p.start.published = true
	p.decoded.setLease(written)
	return nil
}
