package drain

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// offlineClient answers the two questions of kubectl's drain from memory. The interfaces that it and its parts embed are nil.
// kubectl would otherwise list the pods and get each one's DaemonSet at every reconcile.
type offlineClient struct {
	kubernetes.Interface
	pods []*corev1.Pod
}

func (c offlineClient) CoreV1() coreclient.CoreV1Interface { return offlineCore{pods: c.pods} }
func (offlineClient) AppsV1() appsclient.AppsV1Interface   { return offlineApps{} }

type offlineCore struct {
	coreclient.CoreV1Interface
	pods []*corev1.Pod
}

func (c offlineCore) Pods(string) coreclient.PodInterface { return offlinePods{pods: c.pods} }

type offlinePods struct {
	coreclient.PodInterface
	pods []*corev1.Pod
}

func (p offlinePods) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	list := &corev1.PodList{Items: make([]corev1.Pod, len(p.pods))}
	for i, pod := range p.pods {
		list.Items[i] = *pod
	}
	return list, nil
}

type offlineApps struct{ appsclient.AppsV1Interface }

func (offlineApps) DaemonSets(string) appsclient.DaemonSetInterface { return offlineDaemonSets{} }

type offlineDaemonSets struct{ appsclient.DaemonSetInterface }

// Get says that every DaemonSet exists: the pods of one that does not are the garbage collector's.
func (offlineDaemonSets) Get(context.Context, string, metav1.GetOptions) (*appsv1.DaemonSet, error) {
	return &appsv1.DaemonSet{}, nil
}
