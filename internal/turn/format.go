package turn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/noderota/noderota/internal/support/stored"
)

// newestVersion is the newest format of the record that this release reads.
const newestVersion = 2

// lowestVersion is the oldest format that can express the record. A field that an older release
// may ignore without harm does not raise it, since that release would stop at the record.
func (r Record) lowestVersion() int {
	if r.Hold != nil || !r.Hooks.Began.IsZero() || r.CordonedBlocked {
		return 2
	}
	return 1
}

// ParseRecord reads a stored record. What it refuses must not be overwritten.
func ParseRecord(text string) (Record, error) {
	r, original, err := stored.Read[Record](text)
	if err := stored.CheckVersion(r.Version, newestVersion, err); err != nil {
		return Record{}, err
	}
	if r.Phase == Idle || !slices.Contains(Phases(), r.Phase) {
		return Record{}, fmt.Errorf("it has the unknown phase %q", r.Phase)
	}
	if r.Phase == Held && r.Hold == nil {
		return Record{}, errors.New("it has the phase held, but no hold")
	}
	r.original = original
	return r, nil
}

// Encode gives the stored form, with the fields of later releases that it was read with.
// An idle node has none.
func (r Record) Encode() (string, error) {
	if r.Phase == Idle {
		return "", nil
	}
	r.Version = r.lowestVersion()
	return stored.Write(r, r.original)
}
