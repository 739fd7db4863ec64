package gate

import "github.com/noderota/noderota/internal/turn"

// Meets tells whether the case has to pass a gate of that name before its turn. An urgent one skips some.
func Meets(c Case, name turn.Gate) bool {
	for g := range gatesFor(c.particular(), BeforeQueue|BeforeTurn) {
		if g.Name == name {
			return true
		}
	}
	return false
}
