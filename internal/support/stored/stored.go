// Package stored reads and writes the JSON that noderota keeps in annotations.
// Releases run side by side during an upgrade, so a field that this one does not know is written back as it was.
package stored

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Original is the text that a value was read from. It is empty unless that had unknown fields.
type Original struct{ text string }

// Read decodes text. Pass the Original to Write, with the value once it has been changed.
func Read[T any](text string) (value T, original Original, err error) {
	strict := json.NewDecoder(strings.NewReader(text))
	strict.DisallowUnknownFields()
	if strict.Decode(&value) == nil && strings.TrimSpace(text[strict.InputOffset():]) == "" {
		return value, Original{}, nil
	}
	var lenient T
	err = json.Unmarshal([]byte(text), &lenient)
	return lenient, Original{text}, err
}

// Write encodes the value, together with the unknown fields of every part of it that is still there.
func Write[T any](value T, original Original) (string, error) {
	after, err := json.Marshal(value)
	if err != nil || original.text == "" {
		return string(after), err
	}
	var read T
	if err := json.Unmarshal([]byte(original.text), &read); err != nil {
		return "", err
	}
	before, err := json.Marshal(read)
	if err != nil {
		return "", err
	}
	merged, err := merge([]byte(original.text), before, after)
	return string(merged), err
}

// CheckVersion judges what Read returned. A newer version is named first, since it explains any other error.
func CheckVersion(version, newest int, readErr error) error {
	switch {
	case version > newest:
		return fmt.Errorf("it has version %d, and this release reads up to %d", version, newest)
	case readErr != nil:
		return readErr
	case version < 1:
		return errors.New("it has no version")
	}
	return nil
}

type (
	object map[string]json.RawMessage
	list   []json.RawMessage
)

// merge adds to after what the original has beyond before, which is the original as this release understands it.
func merge(original, before, after json.RawMessage) (json.RawMessage, error) {
	if was, known, now, ok := decodeAll[object](original, before, after); ok && now != nil && nodeOf(before) == nodeOf(after) {
		return mergeObjects(was, known, now)
	}
	if was, known, now, ok := decodeAll[list](original, before, after); ok && len(was) == len(known) {
		return mergeLists(was, known, now)
	}
	return after, nil
}

func mergeObjects(original, before, after object) (merged json.RawMessage, err error) {
	for key, value := range original {
		known, wasKnown := before[key]
		changed, isSet := after[key]
		switch {
		case !isSet && !wasKnown:
			after[key] = value
		case isSet && !wasKnown:
			after[key], err = merge(value, []byte("{}"), changed)
		case isSet:
			after[key], err = merge(value, known, changed)
		}
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(after)
}

// mergeLists knows an item again if it is unchanged, or is about the same node.
func mergeLists(original, before, after list) (merged json.RawMessage, err error) {
	for i, item := range after {
		node := nodeOf(item)
		isSame := func(known json.RawMessage) bool {
			return bytes.Equal(known, item) || (node != "" && nodeOf(known) == node)
		}
		if j := slices.IndexFunc(before, isSame); j >= 0 {
			if after[i], err = merge(original[j], before[j], item); err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(after)
}

// nodeOf is empty for what is not about one node.
func nodeOf(item json.RawMessage) string {
	var about struct{ Node string }
	_ = json.Unmarshal(item, &about)
	return about.Node
}

func decodeAll[T object | list](a, b, c json.RawMessage) (x, y, z T, ok bool) {
	ok = errors.Join(json.Unmarshal(a, &x), json.Unmarshal(b, &y), json.Unmarshal(c, &z)) == nil
	return x, y, z, ok
}
