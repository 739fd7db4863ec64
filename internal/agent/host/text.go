package host

import (
	"slices"
	"strings"
	"unicode"

	"github.com/noderota/noderota/internal/support/phrase"
)

const (
	// readLimit is how many bytes of a host's file or a command's output are kept.
	readLimit = 64 << 10
	// lineLimit is how many bytes of a host's text reach a record, an Event or a message.
	lineLimit = 300
)

// oneLine makes a host's text short and safe to show: no line break, terminal escape or change of direction.
func oneLine(text string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, " "), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := strings.Join(words, " ")
	if len(line) <= lineLimit {
		return line
	}
	const cut = "..."
	return strings.ToValidUTF8(line[:lineLimit-len(cut)], "") + cut
}

// listOnce names a few of the items, in their order and without repeats.
func listOnce(items []string) string {
	var distinct []string
	for _, item := range items {
		if !slices.Contains(distinct, item) {
			distinct = append(distinct, item)
		}
	}
	return phrase.List(distinct)
}
