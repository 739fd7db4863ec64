package lease

import (
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/noderota/noderota/internal/rota/lock"
)

// AudienceLabel on the Lease says which agents are to hear of its last change. Most watch it through a selector on
// this label, so that the API server sends them nothing else. It has one of the values below, or stands for the head of the queue.
const AudienceLabel = "noderota.io/audience"

const toAll, toWaiting = "all", "waiting"

// toNode is a hash, since a Node's name may be too long for a label.
func toNode(name string) string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name))
	return strconv.FormatUint(hash.Sum64(), 36)
}

func audienceOf(before, after lock.State) string {
	switch after.Reach(before) {
	case lock.Idle:
		return toAll
	case lock.Contending:
		return toWaiting
	default:
		return toNode(after.Head.Node)
	}
}

// heardBy is empty for an agent that hears everything.
func heardBy(name string, attention lock.Attention) []string {
	switch attention {
	case lock.Idle:
		return []string{toAll, toNode(name)}
	case lock.Contending:
		return []string{toAll, toNode(name), toWaiting}
	default:
		return nil
	}
}

func selectorOf(name string, attention lock.Attention) string {
	if values := heardBy(name, attention); len(values) > 0 {
		return AudienceLabel + " in (" + strings.Join(values, ",") + ")"
	}
	return ""
}

// Hears tells whether an agent's watch gets that version of the Lease, which may be nil.
func Hears(lease *coordinationv1.Lease, name string, attention lock.Attention) bool {
	values := heardBy(name, attention)
	return len(values) == 0 || (lease != nil && slices.Contains(values, lease.Labels[AudienceLabel]))
}

// IsLabelled is false when a release that knows no audience has made the Lease or changed its lock. Any write corrects it.
func IsLabelled(lease *coordinationv1.Lease, state lock.State) bool {
	if lease == nil {
		return false
	}
	label := lease.Labels[AudienceLabel]
	return label == toAll || label == audienceOf(state, state) || (label == toWaiting && state.Audience.IsQuiet())
}

// MayGoUnheard tells whether the next version may leave an agent's selector. If it may not, the Lease leaves it only by its deletion.
func MayGoUnheard(lease *coordinationv1.Lease) bool {
	state, _ := StateOf(lease)
	return state.Audience.IsQuiet()
}
