package turn

import (
	"strings"
	"time"

	"github.com/noderota/noderota/internal/support/phrase"
)

// Request asks for one reboot. People may write any text, of which only a leading time is understood.
type Request struct {
	At         time.Time
	By, Reason string
	// Urgent goes first, and skips the calendar and the alerts.
	Urgent bool
}

// The first release takes all of this as a plain request.
const urgentWord, byWord, reasonMark = "now ", "by ", ": "

// String is "TIME [now ]by WHO[: REASON]".
func (r Request) String() string {
	text := r.At.UTC().Format(time.RFC3339Nano) + " "
	if r.Urgent {
		text += urgentWord
	}
	if text += byWord + strings.ReplaceAll(r.By, reasonMark, ":"); r.Reason != "" {
		text += reasonMark + r.Reason
	}
	return text
}

// ParseRequest gives a zero Request for a value that `noderota reboot` has not written.
func ParseRequest(text string) (r Request) {
	stamp, rest, _ := strings.Cut(text, " ")
	at, err := time.Parse(time.RFC3339, stamp)
	if err != nil {
		return Request{}
	}
	rest, urgent := strings.CutPrefix(rest, urgentWord)
	if rest, ours := strings.CutPrefix(rest, byWord); ours {
		r.By, r.Reason, _ = strings.Cut(rest, reasonMark)
		r.Urgent = urgent
	}
	r.At = at
	return r
}

// Describe is " by WHO (REASON)", or as much of that as is known.
func (r Request) Describe() string { return whoAndWhy(r.By, r.Reason) }

func whoAndWhy(who, reason string) (text string) {
	if who != "" {
		text = " by " + phrase.Line(who)
	}
	if reason != "" {
		text += " (" + phrase.Line(reason) + ")"
	}
	return text
}
