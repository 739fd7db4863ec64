package lease

import (
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/noderota/noderota/internal/rota/policy"
	"github.com/noderota/noderota/internal/support/stored"
)

// settingsVersion is the only version of the published settings so far.
const settingsVersion = 1

type published struct {
	Version int `json:"version"`
	policy.Policy
}

// PolicyOf reads the settings that the agents have published. There are none where no agent has run.
func PolicyOf(lease *coordinationv1.Lease) (rules policy.Policy, found bool, err error) {
	if lease == nil || lease.Annotations[SettingsAnnotation] == "" {
		return policy.Policy{}, false, nil
	}
	settings, _, err := stored.Read[published](lease.Annotations[SettingsAnnotation])
	if err := stored.CheckVersion(settings.Version, settingsVersion, err); err != nil {
		return policy.Policy{}, true, fmt.Errorf("the annotation %s on Lease %s/%s cannot be read: %w", SettingsAnnotation, lease.Namespace, lease.Name, err)
	}
	return settings.Policy, true, nil
}

// EncodePolicy gives the value of SettingsAnnotation. An agent publishes its own settings whole, and keeps nothing of another's.
func EncodePolicy(rules policy.Policy) (string, error) {
	return stored.Write(published{settingsVersion, rules}, stored.Original{})
}

// PolicyForCommand returns the agents' settings, or those of a cluster without agents, with a command's own quorum.
func PolicyForCommand(published policy.Policy, found bool, where Location, quorum []policy.Quorum) policy.Policy {
	if !found {
		published = policy.Policy{
			Concurrency:  1,
			MaxLostNodes: 1,
			Gates:        policy.Gates{MaxUnready: policy.All},
			Kured:        where.Kured,
		}
	}
	if len(quorum) > 0 {
		published.Gates.Quorum = quorum
	}
	return published
}
