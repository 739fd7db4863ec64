package cluster

import (
	"errors"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/noderota/noderota/internal/cluster/kube"
)

// StartPodTraffic waits until the Service has a ready endpoint. It sends straight to the pods that were ready BalancerLag ago.
func (c *Cluster) StartPodTraffic(t testing.TB, namespace, service string) *Traffic {
	t.Helper()
	traffic, ctx := newTraffic(t)
	filter := kube.Filter{Labels: discoveryv1.LabelServiceName + "=" + service}
	mirror := kube.Watch(ctx, c.Client.DiscoveryV1().EndpointSlices(namespace), filter, readyBackends, func() {})
	type view struct {
		seen     time.Time
		backends []string
	}
	var oldestFirst []view
	Eventually(t, "a ready endpoint of "+service, func() error {
		lists, err := mirror.Items()
		if oldestFirst = []view{{backends: slices.Concat(lists...)}}; err == nil && len(oldestFirst[0].backends) == 0 {
			return errors.New("there is none")
		}
		return err
	})
	traffic.start(ctx, func() []string {
		if lists, err := mirror.Items(); err == nil {
			oldestFirst = append(oldestFirst, view{time.Now(), slices.Concat(lists...)})
		}
		for len(oldestFirst) > 1 && time.Since(oldestFirst[1].seen) >= BalancerLag {
			oldestFirst = oldestFirst[1:]
		}
		return oldestFirst[0].backends
	})
	return traffic
}

func readyBackends(slice *discoveryv1.EndpointSlice) (backends []string) {
	for _, endpoint := range slice.Endpoints {
		if ready := endpoint.Conditions.Ready; (ready == nil || *ready) && len(slice.Ports) > 0 {
			backends = append(backends, net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(*slice.Ports[0].Port))))
		}
	}
	return backends
}
