package coverage

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/noderota/noderota/internal/cluster/kube"
)

// PolicySelector is one of the pod selectors in a NetworkPolicy.
type PolicySelector struct {
	Policy cache.ObjectName
	Pods   labels.Selector
	// namespaces is nil for the policy's own.
	namespaces labels.Selector
}

type policyIndex struct {
	client     kubernetes.Interface
	policies   *kube.Mirror[[]PolicySelector]
	namespaces *kube.Mirror[labels.Set]
}

func watchPolicies(ctx context.Context, client kubernetes.Interface) *policyIndex {
	return &policyIndex{
		client:     client,
		policies:   kube.Watch(ctx, client.NetworkingV1().NetworkPolicies(""), kube.Filter{}, selectorsOf, func() {}),
		namespaces: kube.Watch(ctx, client.CoreV1().Namespaces(), kube.Filter{}, namespaceLabels, func() {}),
	}
}

func (x *policyIndex) selectorsFor(ctx context.Context, namespace string) ([]PolicySelector, error) {
	policies, err := x.policies.Items()
	if err != nil {
		if policies, err = kube.List(ctx, x.client.NetworkingV1().NetworkPolicies(""), kube.Filter{}, selectorsOf); err != nil {
			return nil, fmt.Errorf("reading NetworkPolicies: %w", err)
		}
	}
	ownLabels, known, _ := x.namespaces.Get("", namespace)
	var selectors []PolicySelector
	for _, policy := range policies {
		for _, selector := range policy {
			applies := selector.Policy.Namespace == namespace
			if selector.namespaces != nil {
				applies = !known || selector.namespaces.Matches(ownLabels)
			}
			if applies {
				selectors = append(selectors, selector)
			}
		}
	}
	return selectors, nil
}

func namespaceLabels(namespace *corev1.Namespace) labels.Set { return namespace.Labels }

// selectorsOf counts peers too: a pod that its database no longer admits fails requests just the same.
func selectorsOf(policy *networkingv1.NetworkPolicy) []PolicySelector {
	peers := []networkingv1.NetworkPolicyPeer{{PodSelector: &policy.Spec.PodSelector}}
	for _, rule := range policy.Spec.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, rule := range policy.Spec.Egress {
		peers = append(peers, rule.To...)
	}
	var selectors []PolicySelector
	for _, peer := range peers {
		pods, err := metav1.LabelSelectorAsSelector(peer.PodSelector)
		if peer.PodSelector == nil || err != nil || pods.Empty() {
			continue
		}
		selector := PolicySelector{Policy: cache.MetaObjectToName(policy), Pods: pods}
		if peer.NamespaceSelector != nil {
			if selector.namespaces, err = metav1.LabelSelectorAsSelector(peer.NamespaceSelector); err != nil {
				continue
			}
		}
		selectors = append(selectors, selector)
	}
	return selectors
}
