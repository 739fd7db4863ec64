package agent

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/cluster/node"
)

// conditions shows the turn in the Node's status, for --node-conditions. A turn never waits for it.
type conditions struct {
	parts *Parts
	store *store
	alarm *alarm

	// tried is the last set that was sent. Sending it again means that it failed or was undone.
	tried   []corev1.NodeConditionType
	repeats backOff
	// forbidden is set for good, since rights that are granted come with a new agent.
	forbidden bool
}

// keep makes at most one write.
func (c *conditions) keep(ctx context.Context) (progress, error) {
	s := c.store
	if !s.config.Marks.Conditions || c.forbidden {
		return settled, nil
	}
	wanted := node.ConditionsFor(s.record)
	changed := node.WithConditions(s.self, wanted, s.now)
	if !node.ConditionsDiffer(s.self, changed) {
		return settled, nil
	}
	isRepeat := slices.Equal(wanted, c.tried)
	if isRepeat && s.now.Before(c.repeats.until) {
		c.alarm.set(c.repeats.until)
		return settled, nil
	}
	_, err := s.nodeAPI.Swap(ctx, s.self, changed)
	switch {
	case kube.LostRace(err):
		return again, err
	case kube.IsRefusal(err):
		c.forbidden = true
		c.parts.Log.Warn("going on without --node-conditions, which needs the right to patch nodes/status: " + kube.Cause(err))
	case isRepeat:
		c.repeats.strike(s.now)
	default:
		c.tried, c.repeats = wanted, backOff{}
	}
	return again, nil
}
