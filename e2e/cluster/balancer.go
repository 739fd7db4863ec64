package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/noderota/noderota/internal/cluster/kube"
)

const (
	// BalancerLag is how late the test load balancer learns of each change.
	BalancerLag  = 3 * time.Second
	requestEvery = 50 * time.Millisecond
	// requestTimeout fails a request to a pod that has gone, and not one that a loaded machine slows.
	requestTimeout = 10 * time.Second
)

// WebApp is YAML for a Deployment, and a LoadBalancer Service, of that name. Its pods have the label app=NAME
// and spread over the nodes. They stop at once on SIGTERM, so only the webhook can keep them serving.
// podAnnotations is the inside of a YAML map, such as `noderota.io/surge: "true"`.
func WebApp(name string, replicas int, podAnnotations string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec:
  type: LoadBalancer
  allocateLoadBalancerNodePorts: false
  selector: {app: %[1]s}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}, annotations: {%[3]s}}
    spec:
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: %[1]s}}}
      containers:
        - name: web
          image: %[4]s
          command: [sh, -c, "mkdir /www; echo ok >/www/index.html; trap 'exit 0' TERM; httpd -f -p 8080 -h /www & wait"]
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 10}
`, name, replicas, podAnnotations, Busybox)
}

// Traffic is a steady stream of requests through a load balancer that follows a Service's
// EndpointSlices BalancerLag late. It opens a connection for each request and never tries again.
type Traffic struct {
	stopSending context.CancelFunc
	running     sync.WaitGroup
	// views are oldest first.
	views []view

	mu     sync.Mutex
	report TrafficReport
}

type view struct {
	seen     time.Time
	backends []string
}

// TrafficReport counts requests.
type TrafficReport struct {
	Sent, Failed int
	// FirstFailures holds a few, with their times.
	FirstFailures []string
}

func (r TrafficReport) String() string {
	return strings.Join(append([]string{fmt.Sprintf("%d of %d requests failed", r.Failed, r.Sent)}, r.FirstFailures...), "\n")
}

// StartTraffic waits until the Service has a ready endpoint, and sends to it until Stop or the test's end.
func (c *Cluster) StartTraffic(t testing.TB, namespace, service string) *Traffic {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	traffic := &Traffic{stopSending: cancel}
	t.Cleanup(traffic.running.Wait)
	changed := kube.NewSignal()
	filter := kube.Filter{Labels: discoveryv1.LabelServiceName + "=" + service}
	mirror := kube.Watch(ctx, c.Client.DiscoveryV1().EndpointSlices(namespace), filter, readyBackends, changed.Raise)
	Eventually(t, "a ready endpoint of "+service, func() error {
		lists, err := mirror.Items()
		if traffic.views = []view{{backends: slices.Concat(lists...)}}; err == nil && len(traffic.views[0].backends) == 0 {
			return errors.New("there is none")
		}
		return err
	})
	traffic.running.Go(func() { traffic.run(ctx, mirror, changed) })
	return traffic
}

// Stop lets the balancer catch up with what has just happened, ends this traffic and any other, and reports on all.
func (t *Traffic) Stop(others ...*Traffic) (report TrafficReport) {
	time.Sleep(BalancerLag)
	for _, traffic := range append(others, t) {
		traffic.stopSending()
		traffic.running.Wait()
		report.Sent += traffic.report.Sent
		report.Failed += traffic.report.Failed
		report.FirstFailures = append(report.FirstFailures, traffic.report.FirstFailures...)
	}
	return report
}

// ExpectNoFailure is Stop, and fails the test if a request failed or none was sent.
func (t *Traffic) ExpectNoFailure(test testing.TB, others ...*Traffic) {
	test.Helper()
	report := t.Stop(others...)
	if test.Log(report); report.Failed > 0 || report.Sent == 0 {
		test.Fail()
	}
}

func (t *Traffic) run(ctx context.Context, mirror *kube.Mirror[[]string], changed kube.Signal) {
	client := &http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	ticker := time.NewTicker(requestEvery)
	defer ticker.Stop()
	for turn := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-changed:
			if lists, err := mirror.Items(); err == nil {
				t.views = append(t.views, view{seen: time.Now(), backends: slices.Concat(lists...)})
			}
		case <-ticker.C:
			for len(t.views) > 1 && time.Since(t.views[1].seen) >= BalancerLag {
				t.views = t.views[1:]
			}
			backends, number := t.views[0].backends, turn
			turn++
			t.running.Go(func() { t.note(time.Now(), send(client, backends, number)) })
		}
	}
}

func send(client *http.Client, backends []string, turn int) error {
	if len(backends) == 0 {
		return errors.New("the balancer knows no backend")
	}
	response, err := client.Get("http://" + backends[turn%len(backends)] + "/")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

func (t *Traffic) note(sent time.Time, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report.Sent++
	if err == nil {
		return
	}
	if t.report.Failed++; t.report.Failed <= 3 {
		t.report.FirstFailures = append(t.report.FirstFailures, sent.Format("15:04:05.000 ")+err.Error())
	}
}

func readyBackends(slice *discoveryv1.EndpointSlice) (backends []string) {
	for _, endpoint := range slice.Endpoints {
		if ready := endpoint.Conditions.Ready; (ready == nil || *ready) && len(slice.Ports) > 0 {
			backends = append(backends, net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(*slice.Ports[0].Port))))
		}
	}
	return backends
}
