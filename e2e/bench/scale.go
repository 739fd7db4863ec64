//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderota/noderota/e2e/lab"
	"github.com/noderota/noderota/e2e/lab/fleet"
	"github.com/noderota/noderota/e2e/poll"
)

func measureScale(ctx context.Context, with options, c contender) (figures []figure, err error) {
	for _, size := range with.sizes {
		err := atSite(ctx, c, lab.Options{APIOnly: true}, func(ctx context.Context, s *site) error {
			large := largeSite{site: s, crowd: crowd{nodes: size, agents: min(size, with.agents), pods: size * with.podsPerNode}}
			measured, err := large.measure(ctx)
			if figures = append(figures, measured...); err != nil || size != slices.Max(with.sizes) {
				return err
			}
			measured, err = measureWebhook(ctx, s.Lab, large.crowd.pods)
			figures = append(figures, measured...)
			return err
		})
		if err != nil {
			return figures, err
		}
	}
	return figures, nil
}

func (s largeSite) allRequests() []lab.Request { return append(s.fleet.Requests(), s.requests()...) }

func (s largeSite) turnsTaken() int { return len(s.fleet.Order()) + len(s.asks()) }

// awaitTurns has patience with each one, since an eviction among 50,000 pods of one namespace takes the API server seconds.
func (s largeSite) awaitTurns(ctx context.Context) error {
	for taken := range scaleTurns {
		err := poll.Until(ctx, func(context.Context) error {
			return unless(s.turnsTaken() > taken, fmt.Sprint("no node has had its turn after ", s.fleet.Order()))
		})
		if err != nil {
			return err
		}
	}
	return awaitQuiet(ctx, s.allRequests)
}

const (
	scaleTurns = 20
	// fewestAgents take the counted turns, stand by, and coordinate.
	fewestAgents = scaleTurns + 5
	// A kubelet whose status has not changed reports it this often.
	reportPeriod = 5 * time.Minute
)

// largeSite has two agents that are processes, for their memory, and the others in this process.
// One takes the second turn. The other is not due, so it is handed the coordination before the first.
type largeSite struct {
	*site
	crowd crowd
	fleet *fleet.Fleet
}

func (s largeSite) measure(ctx context.Context) (figures []figure, err error) {
	say("making %s and %d pods", s.crowd, s.crowd.pods)
	if err := errors.Join(s.setManualLock(ctx, true), s.populate(ctx, s.crowd), s.coverBystanders(ctx, s.crowd.pods)); err != nil {
		return nil, err
	}
	if s.fleet, err = fleet.Start(ctx, s.Lab, fleet.Options{Bare: true, Args: []string{noSoak}}); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.fleet.Close()) }()
	say("starting the agents")
	if err := s.queueUp(ctx); err != nil {
		return nil, err
	}
	say("taking turns")
	if figures, err = s.countTurns(ctx); err != nil {
		return nil, err
	}
	steady, err := s.steadyCost(ctx)
	err = errors.Join(err, s.checkReaders(), s.widen(ctx))
	holder, holderErr := s.hosts[0].Memory()
	coordinator, coordinatorErr := s.hosts[1].Memory()
	at := fmt.Sprintf(" at %d nodes and %d pods", s.crowd.nodes, s.crowd.pods)
	return append(figures,
		figure{work: "bytes received in a minute of kubelets' reports" + at, value: steady / mebibyte, unit: mebibytes},
		figure{work: "the coordinator's peak resident memory" + at, value: float64(coordinator.Peak) / mebibyte, unit: mebibytes, atMost: new(2 * memoryGoal)},
		figure{work: "that of an agent that has had a turn" + at, value: float64(holder.Peak) / mebibyte, unit: mebibytes, atMost: new(memoryGoal)},
	), errors.Join(err, holderErr, coordinatorErr)
}

func (s largeSite) queueUp(ctx context.Context) error {
	join := func(ctx context.Context, i int) error { return s.joinQueue(ctx, s.fleet, i, fleet.Habits{}) }
	err := errors.Join(join(ctx, 0), s.addHost(ctx, s.Node(nodeName(1))), s.addHost(ctx, s.Node(nodeName(s.crowd.agents-1))))
	if err == nil {
		err = errors.Join(s.hosts[0].MakeDue(), s.awaitNode(ctx, nodeName(1), "waiting", isWaiting))
	}
	for i := 2; i < scaleTurns && err == nil; i++ {
		err = join(ctx, i)
	}
	if err == nil {
		err = inParallel(ctx, s.crowd.agents-1-scaleTurns, func(ctx context.Context, i int) error { return join(ctx, scaleTurns+i) })
	}
	return errors.Join(err, awaitQuiet(ctx, s.allRequests))
}

// countTurns includes the hand-over, after which the new coordinator lists the cluster. The last node stays down.
func (s largeSite) countTurns(ctx context.Context) ([]figure, error) {
	last := s.fleet.Agent(nodeName(scaleTurns - 1))
	last.SetHabits(fleet.Habits{Reaction: fleet.StaysDown})
	start, before := time.Now(), receivedFor(s.allRequests())
	if err := errors.Join(s.setManualLock(ctx, false), s.awaitTurns(ctx)); err != nil {
		return nil, err
	}
	all := s.allRequests()
	after, requests := receivedFor(all), between(all, start, time.Now())
	sayBreakdown(s.crowd.String(), requests, scaleTurns)
	perTurn := func(total int) float64 { return float64(total) / scaleTurns }
	changes := after.leaseEvents - after.leaseBookmarks - before.leaseEvents + before.leaseBookmarks
	return []figure{
		{work: "time per turn, " + s.crowd.String(), value: time.Since(start).Seconds() / scaleTurns, unit: seconds},
		{work: "requests per turn, " + s.crowd.String(), value: perTurn(len(requests)), unit: count, atMost: new(requestGoal)},
		{work: "bytes received per turn, " + s.crowd.String(), value: perTurn(after.unpacked-before.unpacked) / mebibyte, unit: mebibytes, atMost: new(4.0)},
		{work: "the same as sent, with gzip, " + s.crowd.String(), value: perTurn(after.bytes-before.bytes) / mebibyte, unit: mebibytes},
		{work: "Lease events per turn, " + s.crowd.String(), value: perTurn(after.leaseEvents - before.leaseEvents), unit: count, atMost: new(100.0)},
		{work: "changes of the Lease among those, " + s.crowd.String(), value: perTurn(changes), unit: count},
	}, unless(s.turnsTaken() == scaleTurns && !last.Node.IsUp(), fmt.Sprint("the turns were those of ", s.fleet.Order()))
}

// steadyCost sends as many reports as the kubelets would in a minute, and gives the bytes that all agents receive.
func (s largeSite) steadyCost(ctx context.Context) (float64, error) {
	before := receivedFor(s.allRequests())
	err := inParallel(ctx, s.crowd.nodes/int(reportPeriod/time.Minute), func(ctx context.Context, i int) error {
		report := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"DiskPressure","status":"False","lastHeartbeatTime":%q}]}}`, time.Now().Format(time.RFC3339))
		_, err := s.Client.CoreV1().Nodes().PatchStatus(ctx, nodeName(i), report)
		return err
	})
	err = errors.Join(err, awaitQuiet(ctx, s.allRequests))
	return float64(receivedFor(s.allRequests()).unpacked - before.unpacked), err
}

// widen has the coordinator watch all pods, as it does at any concurrency above 1: it needs the pods of more PDBs than it watches one by one.
func (s largeSite) widen(ctx context.Context) error {
	before := receivedFor(s.hosts[1].Link.Requests())
	err := inParallel(ctx, applications, func(ctx context.Context, i int) error {
		_, err := s.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Patch(ctx, fmt.Sprintf("application-%d", i), types.MergePatchType,
			[]byte(`{"status":{"currentHealthy":0}}`), metav1.PatchOptions{}, "status")
		return err
	})
	if err = errors.Join(err, s.setManualLock(ctx, true)); err != nil {
		return err
	}
	s.fleet.Agent(nodeName(scaleTurns - 1)).PowerOn()
	err = poll.Until(ctx, func(context.Context) error {
		watches := slices.ContainsFunc(s.hosts[1].Link.Requests(), func(r lab.Request) bool { return r.Watch && r.Path == "/api/v1/pods" && !r.Query.Has("fieldSelector") })
		return unless(watches, "the coordinator does not watch all pods")
	})
	say("listing all pods took %.1f MiB", float64(receivedFor(s.hosts[1].Link.Requests()).unpacked-before.unpacked)/mebibyte)
	return errors.Join(err, awaitQuiet(ctx, s.allRequests))
}

// checkReaders fails if any agent but the two coordinators has read all pods or all Nodes.
func (s largeSite) checkReaders() error {
	readsAll := func(r lab.Request) bool {
		return (r.Path == "/api/v1/pods" || r.Path == "/api/v1/nodes") && r.Query.Get("fieldSelector") == "" && r.Query.Get("labelSelector") == ""
	}
	others := s.hosts[0].Link.Requests()
	for _, agent := range s.fleet.Agents() {
		if agent.Name != nodeName(0) {
			others = append(others, agent.Requests()...)
		}
	}
	if i := slices.IndexFunc(others, readsAll); i >= 0 {
		return fmt.Errorf("an agent that does not coordinate sent %s", others[i])
	}
	return unless(slices.ContainsFunc(s.hosts[1].Link.Requests(), readsAll), "the agent whose memory was read has not coordinated")
}
