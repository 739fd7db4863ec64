package coverage

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/noderota/noderota/internal/cluster/kube"
)

// Service is one that selects pods.
type Service struct {
	Name     cache.ObjectName
	Selector labels.ValidatedSetSelector
	// Exposed means that a load balancer sends to its pods.
	Exposed bool
	// ExternalLocal and InternalLocal are its traffic policies: such traffic stays on the node where it arrives.
	ExternalLocal, InternalLocal bool
	Headless, PublishesUnready   bool
}

// backends are the Services that one Ingress or route sends to.
type backends []cache.ObjectName

// serviceIndex joins Services with what exposes them, anew for the first question after a change.
type serviceIndex struct {
	services  *kube.Mirror[Service]
	ingresses *kube.Mirror[backends]
	routes    []*optionalKind
	outdated  atomic.Bool

	mu            sync.Mutex
	lastServices  []Service
	lastIngresses []backends
	byNamespace   map[string][]Service
}

func watchServices(ctx context.Context, client kubernetes.Interface, custom dynamic.Interface) *serviceIndex {
	x := &serviceIndex{}
	changed := func() { x.outdated.Store(true) }
	x.services = kube.Watch(ctx, client.CoreV1().Services(""), kube.Filter{}, serviceOf, changed)
	x.ingresses = kube.Watch(ctx, client.NetworkingV1().Ingresses(""), kube.Filter{}, ingressBackends, changed)
	for _, kind := range routeKinds() {
		x.routes = append(x.routes, watchOptional(ctx, custom, kind, changed))
	}
	return x
}

func (x *serviceIndex) inNamespace(namespace string) []Service {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.outdated.Swap(false) {
		x.rebuild()
	}
	return x.byNamespace[namespace]
}

func (x *serviceIndex) rebuild() {
	refresh(&x.lastServices, x.services)
	refresh(&x.lastIngresses, x.ingresses)
	sources := slices.Clone(x.lastIngresses)
	for _, kind := range x.routes {
		sources = append(sources, kind.backends()...)
	}
	exposed := map[cache.ObjectName]bool{}
	for _, name := range slices.Concat(sources...) {
		exposed[name] = true
	}
	x.byNamespace = map[string][]Service{}
	for _, service := range x.lastServices {
		if len(service.Selector) > 0 {
			service.Exposed = service.Exposed || exposed[service.Name]
			x.byNamespace[service.Name.Namespace] = append(x.byNamespace[service.Name.Namespace], service)
		}
	}
}

// refresh leaves last as it is while the mirror is broken.
func refresh[T any](last *[]T, mirror *kube.Mirror[T]) {
	if items, err := mirror.Items(); err == nil {
		*last = items
	}
}

func anyExposed(services []Service) bool {
	return slices.ContainsFunc(services, func(s Service) bool { return s.Exposed })
}

func serviceOf(service *corev1.Service) Service {
	spec := &service.Spec
	trimmed := Service{
		Name: cache.MetaObjectToName(service), Exposed: spec.Type == corev1.ServiceTypeLoadBalancer,
		ExternalLocal: spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal,
		InternalLocal: ptr.Deref(spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal,
		Headless:      spec.ClusterIP == corev1.ClusterIPNone, PublishesUnready: spec.PublishNotReadyAddresses,
	}
	if spec.Type != corev1.ServiceTypeExternalName {
		trimmed.Selector = spec.Selector
	}
	return trimmed
}

func ingressBackends(ingress *networkingv1.Ingress) backends {
	var names backends
	add := func(backend *networkingv1.IngressBackend) {
		if backend != nil && backend.Service != nil {
			names = append(names, cache.NewObjectName(ingress.Namespace, backend.Service.Name))
		}
	}
	add(ingress.Spec.DefaultBackend)
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP != nil {
			for _, path := range rule.HTTP.Paths {
				add(&path.Backend)
			}
		}
	}
	return names
}
