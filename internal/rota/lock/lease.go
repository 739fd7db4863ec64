package lock

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderota/noderota/internal/cli/config"
)

// The annotations on the Lease.
const (
	Annotation         = "noderota.io/lock"
	SettingsAnnotation = "noderota.io/settings"
)

// ErrMissing means that the Lease or its annotation is absent, and is to be rebuilt.
var ErrMissing = errors.New("there is no lock")

// StateOf reads the lock on a Lease, which may be nil.
func StateOf(lease *coordinationv1.Lease) (State, error) {
	if lease == nil || lease.Annotations[Annotation] == "" {
		return State{}, ErrMissing
	}
	state, err := Parse(lease.Annotations[Annotation])
	if err != nil {
		return State{}, fmt.Errorf("the annotation %s on Lease %s/%s cannot be read: %w", Annotation, lease.Namespace, lease.Name, err)
	}
	return state, nil
}

// WithState gives a copy of the Lease, or a new one for nil, that holds the state.
func WithState(lease *coordinationv1.Lease, where config.Lock, state State) (*coordinationv1.Lease, error) {
	stored, err := state.Encode()
	if err != nil {
		return nil, err
	}
	if lease = lease.DeepCopy(); lease == nil {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: where.Namespace, Name: where.Name}}
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, Annotation, stored)
	return lease, nil
}

// Settings are what agents publish beside the lock, so that commands judge as they do.
type Settings struct {
	Version        int           `json:"version"`
	Concurrency    int           `json:"concurrency"`
	MaxFailedNodes int           `json:"maxFailedNodes"`
	LockTTL        time.Duration `json:"lockTTL"`
	Gates          config.Gates  `json:"gates"`
	Drain          config.Drain  `json:"drain"`
	// Alerts describes the alert sources, without secrets.
	Alerts []string `json:"alerts,omitempty"`
	// Kured is where the agents look for kured's lock.
	Kured KuredPlace `json:"kured"`
}

// KuredPlace names the annotation of kured's lock.
type KuredPlace struct {
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Annotation string `json:"annotation"`
}

// SettingsFor picks the published part of an agent's settings.
func SettingsFor(c config.Agent) Settings {
	return Settings{
		Version: Version, Concurrency: c.Concurrency, MaxFailedNodes: c.MaxFailedNodes, LockTTL: c.LockTTL,
		Gates: c.Gates, Drain: c.Drain, Alerts: c.Alerts.Describe(),
		Kured: KuredPlace{c.Lock.KuredNamespace, c.Lock.KuredName, c.Lock.KuredAnnotation},
	}
}

// SettingsOf reads the published settings. There are none where no agent has run.
func SettingsOf(lease *coordinationv1.Lease) (settings Settings, found bool, err error) {
	if lease == nil || lease.Annotations[SettingsAnnotation] == "" {
		return Settings{}, false, nil
	}
	err = json.Unmarshal([]byte(lease.Annotations[SettingsAnnotation]), &settings)
	if settings.Version > Version {
		err = fmt.Errorf("it has version %d, and this release reads up to %d", settings.Version, Version)
	}
	if err != nil {
		return Settings{}, true, fmt.Errorf("the annotation %s on Lease %s/%s cannot be read: %w", SettingsAnnotation, lease.Namespace, lease.Name, err)
	}
	return settings, true, nil
}

// Encode gives the stored form.
func (s Settings) Encode() (string, error) {
	stored, err := json.Marshal(s)
	return string(stored), err
}
