package labtest

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderota/noderota/internal/cluster/kube"
)

func TestMirrorAdmitsAnOutageAndCatchesUp(t *testing.T) {
	t.Parallel()
	l := newLab(t, "a")
	link, _ := l.newLink()
	var changes atomic.Int32
	trim := func(n *corev1.Node) string { return fmt.Sprint(n.Name, n.Spec.Unschedulable) }
	mirror := kube.Watch(l.ctx, link.Client.CoreV1().Nodes(), kube.Filter{}, trim, func() { changes.Add(1) })
	shows := func(want ...string) {
		t.Helper()
		l.eventually(fmt.Sprint("the mirror shows ", want), func() bool {
			items, err := mirror.Items()
			return err == nil && slices.Equal(items, want)
		})
	}
	shows("afalse")

	l.patchNode("a", `{"metadata":{"labels":{"trimmed":"away"}}}`)
	l.setCordon("a", true)
	shows("atrue")
	l.eventually("it has told of the listing and the cordon, and of nothing else", func() bool { return changes.Load() == 2 })

	link.Cut()
	l.eventually("the mirror fails", func() bool { _, err := mirror.Items(); return err != nil })
	l.addNode("b")
	link.Restore()
	shows("atrue", "bfalse")
}
