package kube

import (
	"cmp"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// mirrorStore fits a Mirror to client-go's reflector, whose interfaces are untyped.
type mirrorStore[O Object, T any] struct {
	mirror *Mirror[T]
	trim   func(O) T
}

// entry is a trimmed object on its way through the reflector.
type entry[T any] struct {
	name    cache.ObjectName
	version string
	item    T
}

func (e *entry[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.name.Namespace, Name: e.name.Name}
}
func (e *entry[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (e *entry[T]) DeepCopyObject() runtime.Object   { return new(*e) }

func (s *mirrorStore[O, T]) entryOf(object O) *entry[T] {
	return &entry[T]{name: cache.MetaObjectToName(object), version: object.GetResourceVersion(), item: s.trim(object)}
}

func (s *mirrorStore[O, T]) toEntry(object any) (*entry[T], error) {
	switch typed := object.(type) {
	case *entry[T]:
		return typed, nil
	case O:
		return s.entryOf(typed), nil
	default:
		return nil, fmt.Errorf("the watch sent a %T", object)
	}
}

func (s *mirrorStore[O, T]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return s.toEntry(object) }
}

func (s *mirrorStore[O, T]) Add(object any) error {
	e, err := s.toEntry(object)
	if err == nil {
		s.mirror.put(e.name, e.item, e.version)
	}
	return err
}

func (s *mirrorStore[O, T]) Update(object any) error { return s.Add(object) }

func (s *mirrorStore[O, T]) Delete(object any) error {
	name, err := cache.ObjectToName(object)
	if err == nil {
		s.mirror.remove(name)
	}
	return err
}

func (s *mirrorStore[O, T]) Replace(objects []any, version string) error {
	items := make(map[cache.ObjectName]T, len(objects))
	for _, object := range objects {
		e, err := s.toEntry(object)
		if err != nil {
			return err
		}
		items[e.name] = e.item
	}
	s.mirror.replace(items, version)
	return nil
}

func (s *mirrorStore[O, T]) Resync() error { return nil }

func compareNames(a, b cache.ObjectName) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func isRefusedOption(err error) bool { return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) }
