package alerts

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
)

// blocking is a set of alerts. A storm has tens of thousands, so it keeps only a hash of each.
type blocking struct {
	seed   maphash.Seed
	byName map[string][]shape
}

// shape holds the alerts that have the same label names.
type shape struct {
	labelNames []string
	hashes     map[uint64]struct{}
}

func newBlocking() blocking { return blocking{maphash.MakeSeed(), map[string][]shape{}} }

func (b blocking) add(alert labels) {
	shapes := b.byName[alert.name()]
	i := slices.IndexFunc(shapes, func(s shape) bool { return len(s.labelNames) == len(alert) && s.fits(alert) })
	if i < 0 {
		i, shapes = len(shapes), append(shapes, shape{slices.Collect(maps.Keys(alert)), map[uint64]struct{}{}})
		b.byName[alert.name()] = shapes
	}
	shapes[i].hashes[b.hash(shapes[i], alert)] = struct{}{}
}

// strike removes the Prometheus alerts that were sent to Alertmanager as managed, which has external labels too.
func (b blocking) strike(managed labels) {
	for _, s := range b.byName[managed.name()] {
		delete(s.hashes, b.hash(s, managed))
	}
}

func (s shape) fits(alert labels) bool {
	return !slices.ContainsFunc(s.labelNames, func(name string) bool { _, has := alert[name]; return !has })
}

func (b blocking) hash(s shape, alert labels) (sum uint64) {
	for _, name := range s.labelNames {
		if name != "__name__" {
			sum += maphash.Comparable(b.seed, [2]string{name, alert[name]})
		}
	}
	return sum
}

// names are sorted.
func (b blocking) names() (names []string) {
	for name, shapes := range b.byName {
		if slices.ContainsFunc(shapes, func(s shape) bool { return len(s.hashes) > 0 }) {
			names = append(names, cmp.Or(name, "(unnamed)"))
		}
	}
	slices.Sort(names)
	return names
}
