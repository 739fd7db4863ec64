package cluster

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/noderota/noderota/e2e/poll"
)

// Patience is how long one step may take on a loaded machine. A suite with slower nodes raises it.
var Patience = 150 * time.Second

// Cluster is shared by all tests, which take turns: none may call t.Parallel.
// Every helper that changes it undoes that when the test ends.
type Cluster struct {
	Client kubernetes.Interface
	Config *rest.Config
	// Root is the repository's folder.
	Root string
	// Nodes are the workers that are in the cluster now: three, or fewer after OnlyNodes.
	Nodes    []string
	machines Machines
}

// Connect finds the cluster that a run.sh has started.
func Connect(ctx context.Context) (*Cluster, error) { return ConnectTo(ctx, findMachines) }

// ConnectTo is Connect for another kind of machines. find gets the repository's folder.
func ConnectTo(ctx context.Context, find func(ctx context.Context, root string) (Machines, error)) (*Cluster, error) {
	module, err := output(ctx, "go", "env", "GOMOD")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Root: filepath.Dir(module)}
	if c.machines, err = find(ctx, c.Root); err != nil {
		return nil, err
	}
	if c.Nodes, err = c.machines.Workers(ctx); err != nil {
		return nil, err
	}
	if c.Config, err = clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")); err != nil {
		return nil, err
	}
	c.Config.QPS, c.Config.Burst = 100, 200
	c.Client, err = kubernetes.NewForConfig(c.Config)
	return c, err
}

// Namespace makes a namespace that is ready for pods. Its end does not wait for them to stop.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	core := c.Client.CoreV1()
	namespace, err := core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	must(t, err)
	name := namespace.Name
	t.Cleanup(func() {
		c.Describe(t, name)
		ctx := context.Background()
		must(t, core.Namespaces().Delete(ctx, name, metav1.DeleteOptions{}))
		// The namespace controller starts only after some seconds, by when the next test may be draining.
		must(t, core.Pods(name).DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}, metav1.ListOptions{}))
	})
	Eventually(t, "the namespace's service account", func() error {
		_, err := core.ServiceAccounts(name).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	return name
}

// Describe logs the nodes, their Events and a namespace's pods, if the test has failed.
func (c *Cluster) Describe(t testing.TB, namespace string) {
	t.Helper()
	if !t.Failed() {
		return
	}
	const nodeColumns = `custom-columns=NAME:.metadata.name,CORDONED:.spec.unschedulable,TURN:.metadata.annotations.noderota\.io/turn`
	for _, args := range [][]string{
		{"get", "nodes", "-o", nodeColumns},
		{"get", "leases", "-n", namespace, "-o", "jsonpath={.items[*].metadata.annotations}"},
		{"get", "pods", "-n", namespace, "-o", "wide"},
		{"get", "events", "-n", namespace, "--field-selector=type=Warning,reason!=MissingClusterDNS"},
		{"logs", "-n", namespace, "-l", "app.kubernetes.io/name=noderota", "--prefix", "--tail=30", "--ignore-errors"},
	} {
		result := c.Try(t, "kubectl", append(args, "--request-timeout=20s")...)
		t.Logf("kubectl %v\n%s%s", args, result.Stdout, result.Stderr)
	}
}

// Eventually waits until check returns nil, and else ends the test with its last error.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	poll.Poller{Patience: Patience, LongestPause: 300 * time.Millisecond}.Eventually(t, what, check)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
