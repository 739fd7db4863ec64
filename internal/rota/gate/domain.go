package gate

import (
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/policy"
)

// Domain is what decides whether two nodes may be out at the same time.
type Domain struct {
	controlPlane bool
	zone         string
	// anywhere is a node without the label of --topology-key, which goes alone.
	anywhere bool
}

// DomainOf reads a node's role and zone.
func DomainOf(n node.Summary, rules policy.Policy) Domain {
	zone, known := n.Labels[rules.Gates.TopologyKey]
	return Domain{controlPlane: n.ControlPlane, zone: zone, anywhere: !known && rules.Gates.TopologyKey != ""}
}

// CanBeOutTogether is what the gates control-plane and topology ask of two nodes. The order of the queue follows it.
func (d Domain) CanBeOutTogether(other Domain) bool {
	return (!d.controlPlane || !other.controlPlane) && d.sharesZone(other)
}

func (d Domain) sharesZone(other Domain) bool {
	return !d.anywhere && !other.anywhere && d.zone == other.zone
}
