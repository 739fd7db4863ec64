package gracefuldrain

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/noderota/noderota/internal/gracefuldrain/coverage"
)

// Settings are named as the flags of noderota graceful-drain are.
type Settings struct {
	// Configuration names the ValidatingWebhookConfiguration that sends the reviews.
	Configuration string
	// Namespace and Replica are those of this pod.
	Namespace, Replica string

	Delay, SurgeTimeout, LeaveTimeout time.Duration
	// ShutdownDelay is how long a replica that was told to stop still takes reviews.
	ShutdownDelay       time.Duration
	CertificateLifetime time.Duration
}

// DefaultSettings lack Namespace and Replica.
func DefaultSettings() Settings {
	return Settings{
		Configuration: "noderota-graceful-drain",
		Delay:         time.Minute, SurgeTimeout: 10 * time.Minute, LeaveTimeout: 5 * time.Minute,
		ShutdownDelay: 5 * time.Second, CertificateLifetime: 90 * 24 * time.Hour,
	}
}

// Check names the first flag whose value cannot work.
func (s Settings) Check() error {
	for _, name := range []struct {
		flag, value string
		problems    []string
	}{
		{"--webhook-configuration", s.Configuration, validation.IsDNS1123Subdomain(s.Configuration)},
		{"--namespace", s.Namespace, validation.IsDNS1123Label(s.Namespace)},
		{"--pod-name", s.Replica, validation.IsDNS1123Subdomain(s.Replica)},
	} {
		if len(name.problems) > 0 {
			cause, _, _ := strings.Cut(name.problems[0], " (e.g.")
			return fmt.Errorf("%s: %q is not a valid name: %s", name.flag, name.value, cause)
		}
	}
	for _, span := range []struct {
		flag            string
		value, from, to time.Duration
	}{
		{"--delay", s.Delay, time.Second, coverage.MaxDelay},
		{"--surge-timeout", s.SurgeTimeout, time.Second, 24 * time.Hour},
		{"--leave-timeout", s.LeaveTimeout, 0, coverage.MaxDelay},
		{"--shutdown-delay", s.ShutdownDelay, 0, time.Minute},
		{"--certificate-lifetime", s.CertificateLifetime, 5 * time.Second, 10 * 365 * 24 * time.Hour},
	} {
		if span.value < span.from || span.value > span.to {
			return fmt.Errorf("%s: %s is not between %s and %s", span.flag, span.value, span.from, span.to)
		}
	}
	return nil
}
