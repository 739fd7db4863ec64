package turn

import (
	"time"
)

// Trail is what a record keeps only for the node's history. No decision depends on it.
type Trail struct {
	Asked Asked `json:"asked,omitzero"`
	// Waits are the totals by gate, up to WaitsUntil.
	Waits      []GateTime `json:"waits,omitempty"`
	WaitsUntil time.Time  `json:"waitsUntil,omitzero"`
}

// Asked is the request of a person that a turn answers.
type Asked struct {
	Requested bool   `json:"requested"`
	By        string `json:"by,omitempty"`
	Reason    string `json:"reason,omitempty"`
	Urgent    bool   `json:"urgent,omitempty"`
}

// GateTime is the time that one gate has delayed a turn. Subject is the last one that it named.
type GateTime struct {
	Gate    Gate    `json:"gate"`
	Subject string  `json:"subject,omitempty"`
	Seconds float64 `json:"seconds"`
}
