package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/lease"
	"github.com/noderota/noderota/internal/coordinator"
	"github.com/noderota/noderota/internal/demand"
	"github.com/noderota/noderota/internal/schedule"
	"github.com/noderota/noderota/internal/state/lock"
	"github.com/noderota/noderota/internal/state/node"
	"github.com/noderota/noderota/internal/state/policy"
	"github.com/noderota/noderota/internal/turn"
)

// store reads and writes the agent's own Node and the Lease, and keeps the view up with its own writes.
type store struct {
	view
	nodeAPI  *kube.Tracked[*corev1.Node]
	leaseAPI *kube.Tracked[*coordinationv1.Lease]
	rules    *livePolicy
	listener Listener
	stamper  *stamper
	machine  Machine
	clock    clock.PassiveClock
	// published is set once the Lease has shown this agent's settings.
	published bool
	// answered is set once the sentinel has given this process an answer.
	answered bool
	// refusal is the last one of a write that the agent can do without.
	refusal turn.Refusal
}

func newStore(parts *Parts) *store {
	return &store{
		view: view{config: &parts.Config}, rules: newLivePolicy(parts), machine: parts.Machine, clock: parts.Clock,
		listener: parts.Listener,
		nodeAPI:  kube.Track(parts.Node), leaseAPI: kube.Track(parts.Lease), stamper: &stamper{log: parts.Log},
	}
}

func (s *store) observe(ctx context.Context) error {
	defer s.tune()
	// The reads may take a while, so the time is taken after them.
	defer func() { s.now = s.clock.Now().UTC().Truncate(tick) }()
	defer s.readSentinel()
	self, err := s.nodeAPI.Get(ctx)
	if err != nil {
		return fmt.Errorf("reading Node %s: %w", s.name(), err)
	}
	if self == nil {
		s.self, s.record = nil, turn.Record{}
		s.sayFarewell(ctx)
		return stuck{turn.Block{Gate: turn.GateIdentity, Subject: "node-id", Reason: fmt.Sprintf("there is no Node %q; check --node-id", s.name())}}
	}
	current, err := s.leaseAPI.Get(ctx)
	if err != nil {
		return fmt.Errorf("reading Lease %s: %w", s.config.Lock, err)
	}
	s.setLease(current)
	if err := s.setNode(self); err != nil {
		return stuck{turn.Block{Gate: turn.GateLock, Subject: self.Name, Reason: err.Error()}}
	}
	s.config.Policy = s.rules.current(ctx).For(self.Labels)
	boot, err := s.machine.Boot()
	if err != nil {
		return stuck{turn.Block{Gate: turn.GateIdentity, Subject: "boot", Reason: "cannot read the host's boot: " + err.Error()}}
	}
	s.boot, s.running = turn.Boot(boot), s.machine.Running()
	return nil
}

// refreshPolicy asks the API server.
func (s *store) refreshPolicy(ctx context.Context) error {
	rules, err := s.rules.fetch(ctx)
	s.config.Policy = rules.For(s.self.Labels)
	return err
}

// readSentinel lets the last answer stand when there is none. After a restart, the record shows what that was.
func (s *store) readSentinel() {
	switch reading := s.machine.Sentinel(); {
	case reading.Err == nil:
		s.sentinel, s.answered = reading, true
	case s.answered:
		s.sentinel.Err = reading.Err
	default:
		s.sentinel = Sentinel{Set: slices.Contains(s.record.Sources, demand.Sentinel), Err: reading.Err}
		// The record's reason is that of all its sources.
		if len(s.record.Sources) == 1 {
			s.sentinel.Reason = s.record.Reason
		}
	}
}

// sayFarewell tells the others that a Node that was deleted on probation was healthy, and so is not lost.
// The caller tries again as long as the Node is missing.
func (s *store) sayFarewell(ctx context.Context) {
	current, err := s.leaseAPI.Get(ctx)
	if err != nil {
		return
	}
	s.setLease(current)
	if state, changed := schedule.Farewell(s.lock, s.summary); changed {
		_ = s.writeLock(ctx, state)
	}
}

// isCurrent asks the API server whether the view still shows the Node, its slot and the pauses as they are.
func (s *store) isCurrent(ctx context.Context) (bool, error) {
	if current, err := s.isLockCurrent(ctx); !current {
		return false, err
	}
	return s.isNodeCurrent(ctx)
}

func (s *store) isNodeCurrent(ctx context.Context) (bool, error) {
	self, err := s.nodeAPI.Refresh(ctx)
	return err == nil && self != nil && self.ResourceVersion == s.self.ResourceVersion, err
}

func (s *store) isLockCurrent(ctx context.Context) (bool, error) {
	current, err := s.leaseAPI.Refresh(ctx)
	if err != nil || current == nil || s.lease == nil {
		return false, err
	}
	if current.ResourceVersion == s.lease.ResourceVersion {
		return true, nil
	}
	state, unreadable := lease.StateOf(current)
	return unreadable == nil && s.lockErr == nil && state.IsSameFor(s.name(), s.lock), nil
}

// editNode writes the edit, unless it changes nothing. A stamp that is due goes with it, if the API server allows that.
func (s *store) editNode(ctx context.Context, edit func(*node.Draft)) error {
	draft := node.Edit(s.self, s.record, s.notes)
	edit(draft)
	draft.Record = draft.Record.Following(s.record, s.now)
	stamp, due := s.stamper.due(&s.view, draft.Record)
	if !due {
		return s.writeDraft(ctx, draft)
	}
	refusal := s.writeDraft(ctx, draft.WithStamp(stamp))
	err := refusal
	if isRefused(refusal) {
		err = s.writeDraft(ctx, draft)
	}
	if err == nil {
		s.stamper.tried(&s.view, refusal)
	}
	return err
}

func (s *store) writeDraft(ctx context.Context, draft *node.Draft) error {
	changed, err := draft.Node()
	if err != nil {
		return err
	}
	err = s.swapNode(ctx, changed)
	if kept, differs := node.WithPhaseLabelOf(s.self, changed); differs && isRefused(err) {
		return s.swapNode(ctx, kept)
	}
	return err
}

// editNodeIfAllowed is for what only shows the node's state. A refusal must not keep the agent from the lock.
func (s *store) editNodeIfAllowed(ctx context.Context, edit func(*node.Draft)) error {
	if s.now.Before(s.refusal.RetryAt) {
		return nil
	}
	err := s.editNode(ctx, edit)
	if refusal, is := errors.AsType[refused](err); is {
		s.refusal = turn.Refusal{Block: refusal.Block, RetryAt: s.now.Add(refusalRetry)}
		return nil
	}
	if err == nil {
		s.refusal = turn.Refusal{}
	}
	return err
}

func (s *store) swapNode(ctx context.Context, changed *corev1.Node) error {
	if !node.Differs(s.self, changed) {
		return nil
	}
	written, err := s.nodeAPI.Swap(ctx, s.self, changed)
	if err != nil {
		return failedWrite("Node "+s.name(), err)
	}
	return s.setNode(written)
}

// editLock always writes, so that its success proves that the lock still is as the view shows it.
func (s *store) editLock(ctx context.Context, edit func(*lock.State)) error {
	if fault := s.lockFault(); fault.Holds() {
		return stuck{fault}
	}
	state := s.lock.Clone()
	edit(&state)
	return s.writeLock(ctx, state)
}

// writeSlot succeeds only if the lock, with our slot and its pause, is still as this step saw it.
func (s *store) writeSlot(ctx context.Context, record turn.Record) error {
	return s.editLock(ctx, func(state *lock.State) {
		if state.Holds(s.name()) {
			state.Put(s.slotFor(record))
		} else {
			schedule.Admit(state, s.slotFor(record), record.Queue.DueSince, s.config.Policy)
		}
	})
}

func (s *store) releaseSlot(ctx context.Context) error {
	if _, holds := s.slot(); !holds {
		return nil
	}
	return s.editLock(ctx, func(state *lock.State) { schedule.Release(state, s.summary, s.config.Policy, s.now) })
}

// lockRace is a write of the lock that another came before.
type lockRace struct{ error }

func (r lockRace) Unwrap() error { return r.error }

func (s *store) writeLock(ctx context.Context, state lock.State) error {
	publishes := !s.published || s.lease == nil || s.lease.Annotations[lease.SettingsAnnotation] == ""
	if state.Pauses = state.ActivePauses(s.now); state.Coordinator.Node == "" {
		state.Keeper = s.name()
	}
	changed, err := lease.WithState(s.lease, s.config.Lock, state)
	if err != nil {
		return err
	}
	if publishes {
		settings, err := lease.EncodePolicy(s.rules.base)
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, lease.SettingsAnnotation, settings)
	}
	written, err := s.leaseAPI.Swap(ctx, s.lease, changed)
	if apierrors.IsConflict(err) {
		return lockRace{failedWrite("the lock", err)}
	}
	if err != nil {
		return failedWrite("the lock", err)
	}
	s.published = true
	s.rules.expire()
	s.setLease(written)
	return nil
}

// publishSettings writes them once, unless the Lease has them already. It also migrates the lock.
func (s *store) publishSettings(ctx context.Context) (progress, error) {
	// Without a coordinator, every agent must be able to hear the next change.
	if s.lock.Version < lock.Version || (s.lock.Coordinator.Node == "" && !lease.IsAddressedTo(s.lease, s.name())) {
		return again, s.writeLock(ctx, s.lock)
	}
	if s.published {
		return settled, nil
	}
	ours, err := lease.EncodePolicy(s.rules.base)
	if s.published = ours == s.lease.Annotations[lease.SettingsAnnotation]; s.published || err != nil {
		return settled, err
	}
	return again, s.writeLock(ctx, s.lock)
}

// tune has the agent hear as much of the lock as its part needs. It may follow an observation that failed.
func (s *store) tune() {
	// Those that may be cordoned while pods block them share a limit in the lock.
	cause, isSet := s.summary.Blocked, s.config.Gates.CordonBlocked != policy.Limit{}
	wantsCordon := (cause.IsByPods() && isSet) || (cause.IsWish() && cause.Cause != turn.CauseEndless && !s.config.Gates.NoCordonBlocked)
	all := s.self == nil || s.lockErr != nil || coordinator.HearsAll(s.lock, s.summary) || wantsCordon || s.summary.CordonedBlocked
	s.lock.Stale = !all && s.lock.Coordinator.Node != ""
	s.memory.noteHearing(s.lock)
	s.listener.HearAll(all)
}
