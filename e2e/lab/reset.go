package lab

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"

	"github.com/noderota/noderota/e2e/poll"
)

type kind = schema.GroupVersionResource

type objectID struct {
	kind            kind
	namespace, name string
}

// sweepOrder puts first what would refuse a deletion or make a replacement. Below zero is never swept.
func sweepOrder(k kind) int {
	switch {
	case k.Group == "flowcontrol.apiserver.k8s.io", k.Group == "events.k8s.io", k.Resource == "ipaddresses":
		return -1
	case k.Group == "admissionregistration.k8s.io":
		return 0
	case k.Resource == "replicasets":
		return 2
	case k.Group == "apps", k.Group == "batch":
		return 1
	case k.Resource == "events":
		return 4
	case k.Resource == "namespaces":
		return 5
	default:
		return 3
	}
}

func (l *Lab) noteBuiltIn(ctx context.Context) error {
	served, err := l.Client.Discovery().ServerPreferredResources()
	if err != nil {
		return err
	}
	kinds, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, served))
	if err != nil {
		return err
	}
	client, err := metadata.NewForConfig(l.Config)
	if err != nil {
		return err
	}
	l.builtIn = map[objectID]bool{}
	for k := range kinds {
		if sweepOrder(k) < 0 {
			continue
		}
		l.kinds = append(l.kinds, k)
		list, err := client.Resource(k).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, object := range list.Items {
			l.builtIn[objectID{k, object.Namespace, object.Name}] = true
		}
	}
	slices.SortFunc(l.kinds, func(a, b kind) int { return sweepOrder(a) - sweepOrder(b) })
	return nil
}

// Reset forgets the simulated nodes and all steering, and deletes every object that was made since Start.
func (l *Lab) Reset(ctx context.Context) error {
	l.kubelets.forget()
	client, err := metadata.NewForConfig(l.Config)
	if err != nil {
		return err
	}
	// A controller that has yet to see a deletion may make one more object, so it takes a clean pass.
	return poll.Until(ctx, func(ctx context.Context) error {
		var unclean error
		for _, k := range l.kinds {
			found, err := l.sweep(ctx, client, k)
			if err != nil {
				unclean = fmt.Errorf("deleting %s: %w", k.Resource, err)
			} else if found > 0 && k.Resource != "events" {
				unclean = fmt.Errorf("%d %s were left", found, k.Resource)
			}
		}
		return unclean
	})
}

func (l *Lab) sweep(ctx context.Context, client metadata.Interface, k kind) (int32, error) {
	list, err := client.Resource(k).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	var found atomic.Int32
	var group errgroup.Group
	group.SetLimit(8)
	for _, object := range list.Items {
		if l.builtIn[objectID{k, object.Namespace, object.Name}] || comesWithNamespace(k, object.Name) {
			continue
		}
		group.Go(func() error {
			found.Add(1)
			if err := l.remove(ctx, client.Resource(k).Namespace(object.Namespace), k, object.ObjectMeta); !apierrors.IsNotFound(err) {
				return err
			}
			return nil
		})
	}
	err = group.Wait()
	return found.Load(), err
}

func comesWithNamespace(k kind, name string) bool {
	return k.Resource == "serviceaccounts" && name == "default" || k.Resource == "configmaps" && name == "kube-root-ca.crt"
}

func (l *Lab) remove(ctx context.Context, from metadata.ResourceInterface, k kind, object metav1.ObjectMeta) error {
	if len(object.Finalizers) > 0 {
		_, err := from.Patch(ctx, object.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		if err != nil {
			return err
		}
	}
	err := from.Delete(ctx, object.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)})
	if err != nil || k.Resource != "namespaces" {
		return err
	}
	// The namespace controller would wait five seconds to find it empty.
	namespace, err := l.Client.CoreV1().Namespaces().Get(ctx, object.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	namespace.Spec = corev1.NamespaceSpec{}
	_, err = l.Client.CoreV1().Namespaces().Finalize(ctx, namespace, metav1.UpdateOptions{})
	return err
}
