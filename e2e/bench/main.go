//go:build linux

// Bench measures noderota's speed and size in the lab. With PEER=path/to/kured it gives kured the same work.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
)

type options struct {
	rows                                           []string
	waiting, agents, concurrency, absent, replicas int
	sizes                                          []int
	podsPerNode, namespacePods, seed, layouts      int
	windowAfter                                    time.Duration
}

// peerRun says how the peer does a row.
type peerRun int

const (
	// notOnPeer is for work that the peer has no feature for, or that needs agents inside this process.
	notOnPeer peerRun = iota
	// besideOthers saves time, since the peer spends minutes asleep in each row.
	besideOthers
	// byItself is for a row whose time would suffer from the others.
	byItself
)

// row is one piece of work, which gives several figures.
type row struct {
	name    string
	onPeer  peerRun
	measure func(context.Context, options, contender) ([]figure, error)
}

func allRows() []row {
	return []row{
		{"idle", besideOthers, measureIdle}, {"roll", besideOthers, measureRoll}, {"drain", besideOthers, measureDrain},
		{"taint", besideOthers, measureTaint}, {"alerts", besideOthers, measureAlerts}, {"quorum", notOnPeer, measureQuorum},
		{"queue", besideOthers, measureQueue}, {"wide", byItself, measureWide}, {"shared", byItself, measureShared}, {"absent", notOnPeer, measureAbsent},
		{"pools", notOnPeer, measurePools}, {"window", notOnPeer, measureWindow}, {"scale", notOnPeer, measureScale}, {"commands", notOnPeer, measureCommands},
		{"soak", notOnPeer, measureSoak}, {"eviction", notOnPeer, measureEviction}, {"contexts", notOnPeer, measureContexts},
		{"mixed", besideOthers, measureMixed}, {"bad", besideOthers, measureBad},
	}
}

func main() {
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseSettings() (s options, rows []row, err error) {
	var names []string
	for _, r := range allRows() {
		names = append(names, r.name)
	}
	pflag.StringSliceVar(&s.rows, "rows", names, "the work to do")
	pflag.IntVar(&s.waiting, "waiting", 60, "nodes of the row queue, each with an agent process")
	pflag.IntSliceVar(&s.sizes, "nodes", []int{500, 5000}, "cluster sizes of the row scale")
	pflag.IntVar(&s.agents, "agents", 1000, "agents in the row window, and the most in the row scale, whose other nodes wait as objects")
	pflag.DurationVar(&s.windowAfter, "window-after", 45*time.Second, "time for the agents of the row window to start")
	pflag.IntVar(&s.concurrency, "concurrency", 20, "limit of the row wide, which has twice as many nodes")
	pflag.IntVar(&s.absent, "absent", 12, "nodes without an agent in the row absent")
	pflag.IntVar(&s.replicas, "replicas", 1000, "size of the guarded Deployment in the row quorum")
	pflag.IntVar(&s.podsPerNode, "pods-per-node", 10, "pods in the row scale")
	pflag.IntVar(&s.namespacePods, "namespace-pods", 5000, "pods in the namespace of the row eviction")
	pflag.IntVar(&s.layouts, "layouts", 2, "clusters that the rows shared and mixed each draw")
	pflag.IntVar(&s.seed, "seed", time.Now().YearDay()*100, "seed of the first of those")
	pflag.Parse()
	for _, name := range s.rows {
		i := slices.Index(names, name)
		if i < 0 {
			return s, nil, fmt.Errorf("--rows: %q is not one of %s", name, strings.Join(names, ", "))
		}
		rows = append(rows, allRows()[i])
	}
	if slices.Min(append([]int{s.waiting, s.agents}, s.sizes...)) < fewestAgents {
		return s, nil, fmt.Errorf("--waiting, --agents and --nodes: each needs at least %d", fewestAgents)
	}
	if min(s.podsPerNode, s.concurrency, s.absent) < 1 {
		return s, nil, errors.New("--pods-per-node, --concurrency and --absent: each needs at least 1")
	}
	if s.namespacePods < 2*timedEvictions {
		return s, nil, fmt.Errorf("--namespace-pods: it needs at least %d", 2*timedEvictions)
	}
	if s.replicas < 2*movedPods {
		return s, nil, fmt.Errorf("--replicas: it needs at least %d", 2*movedPods)
	}
	return s, rows, nil
}

func run(ctx context.Context) error {
	s, rows, err := parseSettings()
	if err != nil {
		return err
	}
	peer, hasPeer, err := findPeer()
	if err != nil {
		return err
	}
	ours, remove, err := buildNoderota(ctx)
	if err != nil {
		return err
	}
	defer remove()
	var own, peers []figure
	// What was measured before a failure is still worth having.
	defer func() { printTable(os.Stdout, own, peers) }()
	var failures error
	for _, r := range rows {
		figures, err := r.run(ctx, s, ours)
		if own, failures = append(own, figures...), errors.Join(failures, err); ctx.Err() != nil {
			return failures
		}
	}
	if hasPeer {
		peers, err = runOnPeer(ctx, s, peer, rows)
	}
	return errors.Join(failures, err)
}

func (r row) run(ctx context.Context, s options, c contender) ([]figure, error) {
	say("%s: %s", c.name, r.name)
	figures, err := r.measure(ctx, s, c)
	// The table comes up to an hour later.
	for _, f := range figures {
		say("%s: %s: %s", c.name, f.work, f.unit.show(f.value))
	}
	if err != nil {
		err = fmt.Errorf("%s, row %s: %w", c.name, r.name, err)
		say("FAILED: %v", err)
	}
	return figures, err
}

func runOnPeer(ctx context.Context, s options, peer contender, rows []row) (all []figure, err error) {
	var mu sync.Mutex
	var group errgroup.Group
	for _, r := range rows {
		if r.onPeer == besideOthers {
			group.Go(func() error {
				figures, err := r.run(ctx, s, peer)
				mu.Lock()
				defer mu.Unlock()
				all = append(all, figures...)
				return err
			})
		}
	}
	err = group.Wait()
	for _, r := range rows {
		if r.onPeer == byItself {
			figures, failure := r.run(ctx, s, peer)
			all, err = append(all, figures...), errors.Join(err, failure)
		}
	}
	return all, err
}
