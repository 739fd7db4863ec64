package drain

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestWhenABlockerBecomesACulprit(t *testing.T) {
	blocker := func(kind BlockerKind, names ...string) (b Blocker) {
		b.Kind = kind
		for _, name := range names {
			b.objects = append(b.objects, corev1.ObjectReference{Name: name, UID: types.UID(name)})
		}
		return b
	}
	one, two := []Blocker{blocker(Budget, "a", "pdb")}, []Blocker{blocker(Budget, "a", "pdb"), blocker(Budget, "b", "pdb")}
	ours := []Blocker{blocker(Stopping, "a"), blocker(Guarded, "b"), blocker(Isolated, "c")}
	// Times are in seconds.
	type look struct {
		started, now int
		blockers     []Blocker
		want         string
		next         int
	}
	for name, c := range map[string]struct {
		timeout time.Duration
		looks   []look
	}{
		"after a minute, and once": {0, []look{{0, 0, two, "", 60}, {0, 59, two, "", 60}, {0, 60, two, "a pdb b", 0}, {0, 200, two, "", 0}}},
		"after half of a timeout":  {20 * time.Second, []look{{0, 0, one, "", 10}, {0, 10, one, "a pdb", 0}}},
		"not while pods leave":     {0, []look{{0, 0, two, "", 60}, {0, 50, one, "", 110}, {0, 60, one, "", 110}, {0, 110, one, "a pdb", 0}}},
		"again in the next drain":  {0, []look{{0, 0, one, "", 60}, {0, 60, one, "a pdb", 0}, {100, 100, one, "", 160}, {100, 160, one, "a pdb", 0}}},
		"at once if it has failed": {0, []look{{0, 0, []Blocker{blocker(Failed, "a")}, "a", 0}}},
		"never if it waits for us": {0, []look{{0, 0, ours, "", 0}, {0, 600, ours, "", 0}}},
	} {
		at := func(seconds int) time.Time { return time.Time{}.Add(time.Duration(seconds) * time.Second) }
		var culprits Culprits
		for _, l := range c.looks {
			found, next := culprits.Find(l.blockers, at(l.started), at(l.now), c.timeout)
			var names []string
			for _, culprit := range found {
				names = append(names, culprit.Object.Name)
			}
			if got := strings.Join(names, " "); got != l.want || !next.Equal(at(l.next)) {
				t.Errorf("%s, at %d s: got %q and %s, want %q and %s", name, l.now, got, next, l.want, at(l.next))
			}
		}
	}
}
