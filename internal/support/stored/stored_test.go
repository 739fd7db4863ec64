package stored

import (
	"errors"
	"strings"
	"testing"
)

type entry struct {
	Node string `json:"node,omitempty"`
	N    int    `json:"n,omitempty"`
}

type document struct {
	Head    entry   `json:"head,omitzero"`
	Entries []entry `json:"entries,omitempty"`
}

func TestUnknownFieldsStayWithWhatTheyDescribe(t *testing.T) {
	for name, c := range map[string]struct {
		text   string
		change func(*document)
		want   string
	}{
		"at the top":                 {`{"x":9007199254740993}`, func(d *document) { d.Head.N = 1 }, `{"head":{"n":1},"x":9007199254740993}`},
		"in a changed part":          {`{"head":{"node":"a","n":1,"x":[1]}}`, func(d *document) { d.Head.N = 0 }, `{"head":{"node":"a","x":[1]}}`},
		"in a part that looks empty": {`{"head":{"x":1}}`, func(d *document) { d.Head.N = 2 }, `{"head":{"n":2,"x":1}}`},
		"not in a removed part":      {`{"head":{"n":1,"x":1}}`, func(d *document) { d.Head = entry{} }, `{}`},
		"not on another node":        {`{"head":{"node":"a","x":1}}`, func(d *document) { d.Head.Node = "b" }, `{"head":{"node":"b"}}`},
		"in a list that shifts": {`{"entries":[{"node":"a","x":1},{"node":"b","x":2},{"n":3,"x":3}]}`, func(d *document) {
			d.Entries = append(d.Entries[1:], entry{Node: "c"})
			d.Entries[0].N = 5
		}, `{"entries":[{"n":5,"node":"b","x":2},{"n":3,"x":3},{"node":"c"}]}`},
	} {
		value, original, err := Read[document](c.text)
		c.change(&value)
		if got, writeErr := Write(value, original); got != c.want || err != nil || writeErr != nil {
			t.Errorf("%s: got %s (%v, %v), want %s", name, got, err, writeErr, c.want)
		}
	}
}

func TestTextAfterTheValueIsRefused(t *testing.T) {
	if _, _, err := Read[document](`{} {}`); err == nil {
		t.Error("it was read")
	}
}

func TestANewerVersionIsNamedBeforeWhatItBreaks(t *testing.T) {
	broken := errors.New("wrong type")
	for want, err := range map[string]error{
		"version 3": CheckVersion(3, 2, broken), "wrong type": CheckVersion(2, 2, broken), "no version": CheckVersion(0, 2, nil),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := CheckVersion(1, 2, nil); err != nil {
		t.Errorf("an older version: %v", err)
	}
}
