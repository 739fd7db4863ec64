package coverage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/noderota/noderota/internal/cluster/kube"
)

// routeKinds are the custom resources that expose Services. The chart's RBAC names each.
func routeKinds() []schema.GroupResource {
	return []schema.GroupResource{
		{Group: "gateway.networking.k8s.io", Resource: "httproutes"},
		{Group: "gateway.networking.k8s.io", Resource: "grpcroutes"},
		{Group: "elbv2.k8s.aws", Resource: "targetgroupbindings"},
		{Group: "eks.amazonaws.com", Resource: "targetgroupbindings"},
	}
}

// optionalKind watches a custom resource for as long as it is installed. It follows the definition,
// so that a kind that is absent costs no requests.
type optionalKind struct {
	kind       schema.GroupResource
	definition *kube.Mirror[string]

	mu      sync.Mutex
	known   bool
	version string
	objects *kube.Mirror[backends]
	last    []backends
	stop    context.CancelFunc
}

func watchOptional(ctx context.Context, client dynamic.Interface, kind schema.GroupResource, changed func()) *optionalKind {
	definitions := client.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	redefined := kube.NewSignal()
	k := &optionalKind{kind: kind, stop: func() {}}
	k.definition = kube.Watch(ctx, definitions, kube.Named(kind.String()), servedVersion, redefined.Raise)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-redefined:
				if version, _, err := k.definition.Get("", kind.String()); err == nil {
					k.follow(ctx, client, version, changed)
				}
			}
		}
	}()
	return k
}

// follow moves the watch to a version; none means that the kind is not installed.
func (k *optionalKind) follow(ctx context.Context, client dynamic.Interface, version string, changed func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.known = true
	if version == k.version {
		return
	}
	k.stop()
	k.version, k.objects = version, nil
	if version == "" {
		k.last = nil
		changed()
		return
	}
	ctx, k.stop = context.WithCancel(ctx)
	k.objects = kube.Watch(ctx, client.Resource(k.kind.WithVersion(version)), kube.Filter{}, routeBackends, changed)
}

func (k *optionalKind) backends() []backends {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.objects != nil {
		refresh(&k.last, k.objects)
	}
	return k.last
}

func (k *optionalKind) problem() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	problem := problemOf("the definition of "+k.kind.String(), k.definition)
	switch {
	case k.objects != nil:
		return errors.Join(problem, problemOf(k.kind.String(), k.objects))
	case problem == nil && !k.known:
		return fmt.Errorf("%s: %w", k.kind, kube.ErrLoading)
	default:
		return problem
	}
}

// servedVersion prefers the stored version, which needs no conversion.
func servedVersion(object *unstructured.Unstructured) string {
	var definition struct {
		Spec struct {
			Versions []struct {
				Name    string `json:"name"`
				Served  bool   `json:"served"`
				Storage bool   `json:"storage"`
			} `json:"versions"`
		} `json:"spec"`
	}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &definition) != nil {
		return ""
	}
	chosen := ""
	for _, version := range definition.Spec.Versions {
		if version.Served && (version.Storage || chosen == "") {
			chosen = version.Name
		}
	}
	return chosen
}

// route has the fields of a Gateway API route, and that of a TargetGroupBinding.
type route struct {
	Spec struct {
		ServiceRef backendRef `json:"serviceRef"`
		Rules      []struct {
			BackendRefs []backendRef `json:"backendRefs"`
		} `json:"rules"`
	} `json:"spec"`
}

type backendRef struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func routeBackends(object *unstructured.Unstructured) backends {
	var parsed route
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &parsed) != nil {
		return nil
	}
	refs := []backendRef{parsed.Spec.ServiceRef}
	for _, rule := range parsed.Spec.Rules {
		refs = append(refs, rule.BackendRefs...)
	}
	var names backends
	for _, ref := range refs {
		if ref.Name != "" && ref.Group == "" && cmp.Or(ref.Kind, "Service") == "Service" {
			names = append(names, cache.NewObjectName(cmp.Or(ref.Namespace, object.GetNamespace()), ref.Name))
		}
	}
	return names
}
