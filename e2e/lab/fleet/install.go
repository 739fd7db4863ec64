package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/poll"
	"github.com/noderota/noderota/internal/cluster/kube"
)

// userAgent is the manager that the API server notes for the fields an agent writes.
const userAgent = "noderota-agent"

// Installation is a manifest that has been applied.
type Installation struct {
	// Args are those of the DaemonSet's container.
	Args []string

	lab                *lab.Lab
	namespace, account string
	inForce            atomic.Bool
}

// Install applies a manifest of the checkout; by default deploy/noderota.yaml.
func Install(ctx context.Context, l *lab.Lab, manifest string) (*Installation, error) {
	manifest = cmp.Or(manifest, "deploy/noderota.yaml")
	objects, err := lab.ReadManifest(manifest)
	if err != nil {
		return nil, err
	}
	if _, err := l.Apply(ctx, objects); err != nil {
		return nil, err
	}
	for _, object := range objects {
		if object.GetKind() != "DaemonSet" {
			continue
		}
		var agents appsv1.DaemonSet
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &agents); err != nil {
			return nil, err
		}
		pod := agents.Spec.Template.Spec
		return &Installation{Args: pod.Containers[0].Args, lab: l, namespace: agents.Namespace, account: pod.ServiceAccountName}, nil
	}
	return nil, fmt.Errorf("%s has no DaemonSet", manifest)
}

// ConfigFor returns the credentials of a node's agent, once its rights and their limits are in force.
func (i *Installation) ConfigFor(ctx context.Context, node string) (*rest.Config, error) {
	config, err := i.lab.ConfigOnNode(ctx, i.namespace, i.account, node)
	if err != nil {
		return nil, err
	}
	// The limits are those of the agent command.
	config.UserAgent, config.QPS, config.Burst = userAgent, 100, 200
	if i.inForce.Load() {
		return config, nil
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	err = poll.Until(ctx, func(ctx context.Context) error {
		if _, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{FieldSelector: kube.Named(node).Fields}); err != nil {
			return err
		}
		other := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "not-the-lock"}}
		_, err := client.CoordinationV1().Leases(i.namespace).Create(ctx, other, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy") {
			return nil
		}
		return cmp.Or(err, errors.New("the admission policy lets an agent create any Lease"))
	})
	i.inForce.Store(err == nil)
	return config, err
}
