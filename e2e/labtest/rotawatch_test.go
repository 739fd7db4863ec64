package labtest

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/noderota/noderota/e2e/lab"
)

// countReady starts from that many ready pods.
func (r *rota) countReady(app string, pods int) *lab.ReadyCount {
	r.t.Helper()
	count, err := r.CountReady(r.ctx, app, pods)
	r.must(err)
	return count
}

func (r *rota) expectAlwaysReady(count *lab.ReadyCount, atLeast int) {
	r.t.Helper()
	if fewest := count.Fewest(); fewest < atLeast {
		r.t.Errorf("at one time only %d pods were ready, not %d", fewest, atLeast)
	}
}

// firstVersion is the index in the history at which a node first matched, from an index on.
func (r *rota) firstVersion(name, what string, from int, matches func(*corev1.Node) bool) int {
	r.t.Helper()
	i := slices.IndexFunc(r.history()[from:], func(node *corev1.Node) bool { return node.Name == name && matches(node) })
	if i < 0 {
		r.t.Fatalf("%s was never %s", name, what)
	}
	return from + i
}

// cordonedTogether returns each set of nodes that were cordoned at one time, as "a b".
func (r *rota) cordonedTogether() (sets []string) {
	r.t.Helper()
	cordoned := map[string]bool{}
	for _, node := range r.history() {
		cordoned[node.Name] = node.Spec.Unschedulable
		maps.DeleteFunc(cordoned, func(_ string, is bool) bool { return !is })
		if set := strings.Join(slices.Sorted(maps.Keys(cordoned)), " "); len(cordoned) > 1 && !slices.Contains(sets, set) {
			sets = append(sets, set)
		}
	}
	return sets
}

// createOnceRecorded creates an object before the first request that a node's agent sends once its record has a text.
func (r *rota) createOnceRecorded(name, text string, object runtime.Object) {
	create := sync.OnceFunc(func() {
		if err := r.Create(r.ctx, object); err != nil {
			r.t.Error(err)
		}
	})
	r.agent(name).Intercept(func(lab.Request) int {
		node, err := r.Client.CoreV1().Nodes().Get(r.ctx, name, metav1.GetOptions{})
		if err == nil && strings.Contains(node.Annotations["noderota.io/turn"], text) {
			create()
		}
		return 0
	})
}

// notifyReceiver returns the flag that sends an agent's notifications here, and what has come, one a line.
func (l *testLab) notifyReceiver() (flag string, received *syncBuffer) {
	received = &syncBuffer{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		_, _ = received.Write(append(body, '\n'))
	}))
	l.t.Cleanup(server.Close)
	return "--notify-url=generic+" + server.URL + "/hook", received
}
