package lock

import (
	"errors"
	"slices"

	"github.com/noderota/noderota/internal/support/stored"
)

// newestVersion is the newest format of the lock that this release reads.
const newestVersion = 2

// lowestVersion is the oldest format that can express the state. A field that an older release
// may ignore without harm does not raise it, since that release would stop at the lock.
func (s State) lowestVersion() int {
	if s.Policy != "" || len(s.Pauses) > 0 || len(s.Cordoned) > 0 {
		return 2
	}
	version := 1
	for _, h := range s.Holders {
		version = max(version, h.lowestVersion())
	}
	return version
}

// Parse reads a stored lock. What it refuses must not be overwritten.
func Parse(text string) (State, error) {
	s, original, err := stored.Read[State](text)
	if err := stored.CheckVersion(s.Version, newestVersion, err); err != nil {
		return State{}, err
	}
	if slices.ContainsFunc(s.Holders, func(h Holder) bool { return h.Node == "" }) {
		return State{}, errors.New("a holder has no node")
	}
	s.original = original
	return s, nil
}

// Encode gives the stored form, with the fields of later releases that it was read with.
func (s State) Encode() (string, error) {
	s.Version = s.lowestVersion()
	if s.Holders == nil {
		s.Holders = []Holder{}
	}
	return stored.Write(s, s.original)
}
