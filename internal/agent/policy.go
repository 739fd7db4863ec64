package agent

import (
	"context"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/cluster/kube"
	"github.com/noderota/noderota/internal/rota/policy"
)

// livePolicy lays the ConfigMap of --policy over the agent's own settings.
type livePolicy struct {
	base      policy.Policy
	namespace string
	configMap *kube.Tracked[*corev1.ConfigMap]
	log       logrus.FieldLogger

	// rules keep the last good pools through a fault, for a turn that is ending.
	rules policy.Policy
	// version is that of the ConfigMap which the rules come from.
	version string
}

func newLivePolicy(parts *Parts) *livePolicy {
	p := &livePolicy{base: parts.Config.Policy, rules: parts.Config.Policy, namespace: parts.Config.Lock.Namespace, log: parts.Log}
	if parts.Policy != nil {
		p.configMap = kube.Follow(parts.Policy)
	}
	return p
}

// current goes by the watch.
func (p *livePolicy) current(ctx context.Context) policy.Policy {
	if p.configMap != nil {
		p.adopt(p.configMap.Get(ctx))
	}
	return p.rules
}

// fetch asks the API server.
func (p *livePolicy) fetch(ctx context.Context) policy.Policy {
	if p.configMap != nil {
		p.adopt(p.configMap.Refresh(ctx))
	}
	return p.rules
}

func (p *livePolicy) adopt(*corev1.ConfigMap, error) {}
