//go:build linux

// Bench measures noderota's speed and size in the lab. With PEER=path/to/kured it gives kured the same work.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
)

type settings struct {
	rows            []string
	waiting, agents int
	sizes           []int
	podsPerNode     int
}

// row is one piece of work, which gives several figures.
type row struct {
	name    string
	forPeer bool
	measure func(context.Context, settings, contender) ([]figure, error)
}

func allRows() []row {
	return []row{
		{"idle", true, measureIdle}, {"roll", true, measureRoll}, {"drain", true, measureDrain},
		{"queue", true, measureQueue}, {"scale", false, measureScale},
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

func parseSettings() (s settings, rows []row, err error) {
	var names []string
	for _, r := range allRows() {
		names = append(names, r.name)
	}
	pflag.StringSliceVar(&s.rows, "rows", names, "the work to do")
	pflag.IntVar(&s.waiting, "waiting", 60, "nodes of the row queue, each with an agent process")
	pflag.IntSliceVar(&s.sizes, "nodes", []int{500, 5000}, "cluster sizes of the row scale")
	pflag.IntVar(&s.agents, "agents", 1000, "most real agents in the row scale; the other nodes wait as objects")
	pflag.IntVar(&s.podsPerNode, "pods-per-node", 10, "pods in the row scale")
	pflag.Parse()
	for _, name := range s.rows {
		i := slices.Index(names, name)
		if i < 0 {
			return s, nil, fmt.Errorf("--rows: %q is not one of %s", name, strings.Join(names, ", "))
		}
		rows = append(rows, allRows()[i])
	}
	if slices.Min(append([]int{s.waiting, s.agents}, s.sizes...)) < fewestNodes {
		return s, nil, fmt.Errorf("--waiting, --agents and --nodes: each needs at least %d", fewestNodes)
	}
	if s.podsPerNode < 1 {
		return s, nil, fmt.Errorf("--pods-per-node: %d is not a positive number", s.podsPerNode)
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
	for _, r := range rows {
		figures, err := r.run(ctx, s, ours)
		if own = append(own, figures...); err != nil {
			return err
		}
	}
	if hasPeer {
		peers, err = runTogether(ctx, s, peer, rows)
	}
	return err
}

func (r row) run(ctx context.Context, s settings, c contender) ([]figure, error) {
	say("%s: %s", c.name, r.name)
	figures, err := r.measure(ctx, s, c)
	if err != nil {
		return figures, fmt.Errorf("%s, row %s: %w", c.name, r.name, err)
	}
	return figures, nil
}

// runTogether gives each row its own lab at the same time, since the peer spends minutes asleep in each.
func runTogether(ctx context.Context, s settings, peer contender, rows []row) (all []figure, err error) {
	var mu sync.Mutex
	var group errgroup.Group
	for _, r := range rows {
		if r.forPeer {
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
	return all, err
}
