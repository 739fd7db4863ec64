package certs

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applyv1 "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	"k8s.io/client-go/kubernetes"
)

// writeBundles sends the bundles alone, so that no field of the chart's changes its value or its manager.
// It conflicts if the configuration has changed since it was read.
func writeBundles(ctx context.Context, client kubernetes.Interface, current *configuration) error {
	change := applyv1.ValidatingWebhookConfiguration(current.Name).WithResourceVersion(current.ResourceVersion)
	for _, webhook := range current.Webhooks {
		bundle := applyv1.WebhookClientConfig().WithCABundle(webhook.ClientConfig.CABundle...)
		change.WithWebhooks(applyv1.ValidatingWebhook().WithName(webhook.Name).WithClientConfig(bundle))
	}
	patch, err := json.Marshal(change)
	if err != nil {
		return fmt.Errorf("encoding the CA bundle: %w", err)
	}
	_, err = client.AdmissionregistrationV1().ValidatingWebhookConfigurations().
		Patch(ctx, current.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	return err
}
