package certs

import (
	"context"
	"crypto/x509"
	"io"
	"slices"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/noderota/noderota/internal/support/logging"
)

func TestKeeperPrunesTheBundleAndPublishesBeforeItServes(t *testing.T) {
	const day = 24 * time.Hour
	clock := clocktesting.NewFakeClock(time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC))
	var earlier []*x509.Certificate
	for replica, age := range map[string]time.Duration{"self": day, "peer": day, "gone": day, "starting": time.Second, "expired": 4 * day} {
		certificate, err := issue(replica, nil, clock.Now().Add(-age), 3*day)
		if err != nil {
			t.Fatal(err)
		}
		earlier = append(earlier, certificate.Leaf)
	}
	client := fake.NewSimpleClientset(&configuration{ObjectMeta: metav1.ObjectMeta{Name: "hook"}, Webhooks: []admissionregistrationv1.ValidatingWebhook{{
		Name: "main",
		ClientConfig: admissionregistrationv1.WebhookClientConfig{
			Service: &admissionregistrationv1.ServiceReference{Namespace: "ops", Name: "hook"}, CABundle: encodeBundle(earlier),
		},
	}}})
	keeper := New(Options{
		Client: client, Clock: clock, Log: logging.New(io.Discard, logging.Text), Configuration: "hook", Replica: "self", Lifetime: 3 * day,
		Replicas: func(context.Context) ([]string, error) { return []string{"self", "peer", "expired"}, nil },
	})
	step := func(after time.Duration, want ...string) *x509.Certificate {
		t.Helper()
		clock.Step(after)
		// The second step reads what the first wrote.
		for range 2 {
			if err := keeper.step(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		bundle := parseBundle(keeper.LastSeen().Webhooks[0].ClientConfig.CABundle)
		var names []string
		for _, certificate := range bundle {
			names = append(names, certificate.Subject.CommonName)
		}
		serving, err := keeper.Certificate(nil)
		if slices.Sort(names); err != nil || !slices.Equal(names, want) || !slices.ContainsFunc(bundle, serving.Leaf.Equal) {
			t.Fatalf("the bundle has %v, want %v with the one that is served: %v", names, want, err)
		}
		return serving.Leaf
	}

	first := step(0, "peer", "self", "starting")
	if err := first.VerifyHostname("hook.ops.svc"); err != nil {
		t.Error(err)
	}
	if !step(2*day+time.Second, "self", "self").Equal(first) {
		t.Error("the next certificate was served before API servers could know of it")
	}
	if step(maxSettling, "self", "self").Equal(first) {
		t.Error("the next certificate is not served")
	}
}
