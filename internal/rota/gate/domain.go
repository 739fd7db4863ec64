package gate

import (
	"github.com/noderota/noderota/internal/cluster/node"
	"github.com/noderota/noderota/internal/rota/policy"
)

// Domain is what decides whether two nodes may be out at the same time.
type Domain struct {
	controlPlane bool
	// key is the --topology-key of the node's pool. It binds only the nodes whose pools have the same.
	key, zone string
	// anywhere is a node without that label, which goes alone.
	anywhere bool
}

// DomainOf reads a node's role and zone.
func DomainOf(n node.Summary, rules policy.Policy) Domain {
	key := rules.For(n.Labels).Gates.TopologyKey
	zone, known := n.Labels[key]
	return Domain{controlPlane: n.ControlPlane, key: key, zone: zone, anywhere: !known && key != ""}
}

// CanBeOutTogether is what the gates control-plane and topology ask of two nodes. The order of the queue follows it.
func (d Domain) CanBeOutTogether(other Domain) bool {
	return (!d.controlPlane || !other.controlPlane) && d.sharesZone(other)
}

func (d Domain) sharesZone(other Domain) bool {
	return d.key != other.key || (!d.anywhere && !other.anywhere && d.zone == other.zone)
}
