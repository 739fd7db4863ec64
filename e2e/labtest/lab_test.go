package labtest

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/noderota/noderota/e2e/lab"
)

func TestLabPlaysKubelets(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	l.SteerImage("broken:1", lab.Behaviour{Fault: lab.CrashLoop, Crashes: 2})
	expiring := lab.Pod("expiring", "b")
	expiring.Spec.ActiveDeadlineSeconds = new(int64(1))
	l.create(lab.Deployment("web", 2), lab.Pod("broken", "b"), lab.Pod("steady", "a"), expiring)
	l.awaitReady("web", 2)
	l.eventually("the broken pod has crashed twice", func() bool {
		statuses := l.pods("app=broken")[0].Status.ContainerStatuses
		return len(statuses) == 1 && statuses[0].RestartCount == 2 && !statuses[0].Ready
	})
	l.SteerImage("broken:1", lab.Behaviour{})
	l.awaitReady("broken", 1)

	before := l.awaitReady("steady", 1)[0].Status.ContainerStatuses[0]
	boot := l.getNode("a").Status.NodeInfo.BootID
	l.stopNode("a")
	l.Node("a").Start()
	l.eventually("the pod runs in a new container", func() bool {
		after := l.pods("app=steady")[0].Status.ContainerStatuses[0]
		return after.Ready && after.RestartCount == 1 && after.ContainerID != before.ContainerID
	})
	l.eventually("the Node is Ready on its new boot", func() bool {
		node := l.getNode("a")
		return node.Status.NodeInfo.BootID != boot && lab.IsNodeReady(node)
	})
	l.eventually("the deadline ends its pod", func() bool { return l.pods("app=expiring")[0].Status.Reason == "DeadlineExceeded" })
}

func TestLabResetLeavesNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	for range 2 {
		l.addNode("a")
		held := lab.Pod("held", "a")
		held.Namespace, held.Finalizers = "shop", []string{"example.com/hold"}
		l.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, held, lab.DaemonSet("logs"), lab.Deployment("web", 2), lab.PDB("web", 2), lab.Service("web"))
		l.awaitReady("web", 2)
		l.awaitReady("held", 1)
		l.must(l.Reset(l.ctx))
		l.never("a pod is left", 200*time.Millisecond, func() bool { return len(l.pods("")) > 0 })
	}
}

func TestLabLinkCountsAndFails(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a", "b")
	link, kubeconfig := l.newLink()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	l.must(err)
	for _, client := range []kubernetes.Interface{link.Client, kubernetes.NewForConfigOrDie(config)} {
		link.Restore()
		first := len(link.Requests())
		watcher, err := client.CoreV1().Nodes().Watch(l.ctx, metav1.ListOptions{ResourceVersion: "0"})
		l.must(err)
		<-watcher.ResultChan()
		<-watcher.ResultChan()
		if request := link.Requests()[first]; !request.Watch || request.Events < 2 || request.Bytes == 0 {
			t.Errorf("a watch of two nodes was recorded as %#v", request)
		}
		link.Fail(http.StatusServiceUnavailable)
		for range watcher.ResultChan() {
		}
		if _, err := client.CoreV1().Nodes().Get(l.ctx, "a", metav1.GetOptions{}); !apierrors.IsServiceUnavailable(err) {
			t.Errorf("a failing link answered %v", err)
		}
	}
	if link.Count() != 2 {
		t.Errorf("two requests were counted as %d", link.Count())
	}
}
