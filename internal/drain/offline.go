package drain

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// offlineClient answers the two questions of kubectl's drain from memory, and refuses all others.
// kubectl would otherwise list the pods and get each one's DaemonSet at every reconcile.
func offlineClient(pods []*corev1.Pod) (kubernetes.Interface, error) {
	config := &rest.Config{
		Host: "http://offline.invalid", QPS: -1,
		ContentConfig: rest.ContentConfig{GroupVersion: &corev1.SchemeGroupVersion, NegotiatedSerializer: scheme.Codecs.WithoutConversion()},
	}
	// One REST client serves all API groups, since making one for each would cost more than the answers.
	client, err := rest.RESTClientForConfigAndClient(config, &http.Client{Transport: offlineServer(pods)})
	if err != nil {
		return nil, err
	}
	return kubernetes.New(client), nil
}

// offlineServer knows the pods of one node.
type offlineServer []*corev1.Pod

func (s offlineServer) RoundTrip(request *http.Request) (*http.Response, error) {
	asks := func(pattern string) bool {
		matches, _ := path.Match(pattern, request.URL.Path)
		return matches && request.Method == http.MethodGet
	}
	switch {
	case asks("/v1/pods"):
		return respondWith(s.podList())
	case asks("/v1/namespaces/*/daemonsets/*"):
		// Every DaemonSet is said to exist: the pods of one that does not are the garbage collector's.
		daemonSet := &appsv1.DaemonSet{}
		daemonSet.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("DaemonSet"))
		return respondWith(daemonSet)
	default:
		return nil, fmt.Errorf("choosing the pods to drain can only list pods and get DaemonSets, not %s %s", request.Method, request.URL.Path)
	}
}

// podList has only what kubectl's filters read, since the rest would take most of the time to encode.
func (s offlineServer) podList() *corev1.PodList {
	list := &corev1.PodList{Items: make([]corev1.Pod, len(s))}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
	for i, pod := range s {
		item := &list.Items[i]
		item.ObjectMeta, item.Spec.Volumes, item.Status.Phase = pod.ObjectMeta, pod.Spec.Volumes, pod.Status.Phase
		item.ManagedFields = nil
	}
	return list
}

func respondWith(object runtime.Object) (*http.Response, error) {
	body, err := runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), object)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {runtime.ContentTypeProtobuf}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(bytes.NewReader(body))}, nil
}
