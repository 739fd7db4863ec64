// Package certs gives a replica a certificate that the API server trusts. Each replica makes its own and adds it
// to the configuration's CA bundle by compare-and-swap. No key leaves its process, so there is no Secret to share.
package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"

	"github.com/noderota/noderota/internal/cluster/kube"
)

const (
	retryAfter = 2 * time.Second
	// maxSettling is how long all API servers get to learn of a new certificate before it replaces a good one.
	maxSettling = time.Minute
	// minAgeToPrune spares the certificate of a replica that has only just started.
	minAgeToPrune = 10 * time.Minute
)

type configuration = admissionregistrationv1.ValidatingWebhookConfiguration

// Options are a Keeper's dependencies.
type Options struct {
	Client kubernetes.Interface
	Clock  clock.Clock
	Log    logrus.FieldLogger
	// Configuration names the ValidatingWebhookConfiguration, and Replica this process among those that serve it.
	Configuration, Replica string
	// Lifetime is that of a certificate. It is replaced after two thirds.
	Lifetime time.Duration
	// Replicas lists the names of those that exist.
	Replicas func(context.Context) ([]string, error)
}

// Keeper makes, publishes and rotates one replica's certificate.
type Keeper struct {
	Options
	serving       atomic.Pointer[tls.Certificate]
	configuration atomic.Pointer[configuration]

	// next is the successor of serving, and publishedAt when it entered the bundle.
	next        *tls.Certificate
	publishedAt time.Time
}

// New returns a Keeper that has no certificate until it runs.
func New(options Options) *Keeper { return &Keeper{Options: options} }

// Certificate fits tls.Config.GetCertificate.
func (k *Keeper) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := k.serving.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("no certificate is in the CA bundle of " + k.Configuration + " yet")
}

// LastSeen returns the configuration as it was last read, or nil. It must not be changed.
func (k *Keeper) LastSeen() *admissionregistrationv1.ValidatingWebhookConfiguration {
	return k.configuration.Load()
}

// Run returns when ctx ends. It also fixes a bundle that someone has overwritten.
func (k *Keeper) Run(ctx context.Context) {
	changed := kube.NewSignal()
	configurations := k.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	kube.Watch(ctx, configurations, kube.Named(k.Configuration), kube.Whole[*configuration], changed.Raise)
	lastProblem := ""
	for {
		pause := retryAfter
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return k.step(ctx) }); err == nil {
			pause, lastProblem = k.nextStep().Sub(k.Clock.Now()), ""
		} else if ctx.Err() == nil && err.Error() != lastProblem {
			lastProblem = err.Error()
			k.Log.WithError(err).Warn("Cannot publish the certificate; trying again")
		}
		timer := k.Clock.NewTimer(pause)
		select {
		case <-ctx.Done():
			timer.Stop()
			return
		case <-changed:
			timer.Stop()
		case <-timer.C():
		}
	}
}

func (k *Keeper) step(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	current, err := k.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, k.Configuration, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if len(current.Webhooks) == 0 {
		return fmt.Errorf("ValidatingWebhookConfiguration %s has no webhook", k.Configuration)
	}
	k.configuration.Store(current.DeepCopy())
	hosts := hostsOf(current)
	if err := k.prepareNext(hosts); err != nil {
		return err
	}
	if err := k.publish(ctx, current); err != nil {
		return err
	}
	k.promoteNext(hosts)
	return nil
}

func (k *Keeper) prepareNext(hosts []string) (err error) {
	newest := k.next
	if newest == nil {
		newest = k.serving.Load()
	}
	if newest == nil || !servesAll(newest.Leaf, hosts) || !k.Clock.Now().Before(k.renewal(newest)) {
		k.publishedAt = time.Time{}
		k.next, err = issue(k.Replica, hosts, k.Clock.Now(), k.Lifetime)
	}
	return err
}

func (k *Keeper) promoteNext(hosts []string) {
	if k.next == nil {
		return
	}
	now := k.Clock.Now()
	if k.publishedAt.IsZero() {
		k.publishedAt = now
	}
	serving := k.serving.Load()
	if serving == nil || !servesAll(serving.Leaf, hosts) || now.After(serving.Leaf.NotAfter) || !now.Before(k.nextStep()) {
		k.serving.Store(k.next)
		k.Log.WithField("expires", k.next.Leaf.NotAfter.UTC().Format(time.RFC3339)).Info("Serving a new certificate")
		k.next = nil
	}
}

func (k *Keeper) nextStep() time.Time {
	if k.next != nil {
		return k.publishedAt.Add(min(maxSettling, k.Lifetime/6))
	}
	return k.renewal(k.serving.Load())
}

func (k *Keeper) renewal(certificate *tls.Certificate) time.Time {
	return certificate.Leaf.NotAfter.Add(-k.Lifetime / 3)
}

// publish writes only when a certificate of this replica is missing from a bundle.
func (k *Keeper) publish(ctx context.Context, current *configuration) error {
	var own []*x509.Certificate
	for _, certificate := range []*tls.Certificate{k.serving.Load(), k.next} {
		if certificate != nil {
			own = append(own, certificate.Leaf)
		}
	}
	isUnused, err := k.unusedCertificates(ctx)
	if err != nil {
		return err
	}
	differs := false
	for i := range current.Webhooks {
		bundle := parseBundle(current.Webhooks[i].ClientConfig.CABundle)
		if slices.ContainsFunc(own, func(c *x509.Certificate) bool { return !slices.ContainsFunc(bundle, c.Equal) }) {
			current.Webhooks[i].ClientConfig.CABundle = encodeBundle(append(slices.DeleteFunc(bundle, isUnused), own...))
			differs = true
		}
	}
	if !differs {
		return nil
	}
	return writeBundles(ctx, k.Client, current)
}

// unusedCertificates picks this replica's earlier ones. Only a replica that brings a new certificate also
// picks those of others, so that two who take each other for gone do not write in turns for ever.
func (k *Keeper) unusedCertificates(ctx context.Context) (func(*x509.Certificate) bool, error) {
	pruning := k.next != nil && k.publishedAt.IsZero()
	var replicas []string
	if pruning {
		var err error
		if replicas, err = k.Replicas(ctx); err != nil {
			return nil, fmt.Errorf("listing the replicas: %w", err)
		}
	}
	now := k.Clock.Now()
	return func(certificate *x509.Certificate) bool {
		replica, ours := replicaOf(certificate)
		gone := !slices.Contains(replicas, replica) && now.Sub(issuedAt(certificate)) > minAgeToPrune
		return ours && (replica == k.Replica || (pruning && (gone || now.After(certificate.NotAfter))))
	}, nil
}
