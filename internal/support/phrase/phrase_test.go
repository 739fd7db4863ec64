package phrase

import (
	"strings"
	"testing"
)

func TestLongListsAreCounted(t *testing.T) {
	for got, want := range map[string]string{
		List(nil):                              "",
		List(strings.Fields("a b c d e")):      "a, b, c, d, e",
		List(strings.Fields("a b c d e f g")):  "a, b, c, d, e and 2 more",
		Join(strings.Fields("a b"), "; ", 2):   "a; b",
		Join(strings.Fields("a b c"), "; ", 2): "a; b; and 1 more",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
