package alerts

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/noderota/noderota/internal/support/lazy"
)

// Query is PromQL in which $node stands for a node's name.
type Query struct{ text string }

const (
	stringPattern      = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`"
	placeholderPattern = `\$node\b|\$\{node\}`
)

var (
	placeholder = lazy.Regexp(placeholderPattern)
	// queryToken finds a comment, a string or a bare placeholder, with the regexp operator before it.
	queryToken = lazy.Regexp(`#.*|([=!]~\s*)?(` + stringPattern + `|` + placeholderPattern + `)`)
	// misspelt would be sent as it is, match nothing, and so never block.
	misspelt = lazy.Regexp(`(?i)\$[{(]?\s*node\w*|\{\{[^}]*node[^}]*\}\}`)
)

// ParseQuery checks quotes, brackets and placeholders. The rest is for the server to judge.
func ParseQuery(text string) (Query, error) {
	text = strings.TrimSpace(text)
	if wrong := misspelt().FindString(placeholder().ReplaceAllString(text, "")); wrong != "" {
		return Query{}, fmt.Errorf("%q: write $node for the node's name, not %s", text, wrong)
	}
	if err := checkBalance(queryToken().ReplaceAllString(text, "")); err != nil {
		return Query{}, fmt.Errorf("%q: %w", text, err)
	}
	return Query{text}, nil
}

func checkBalance(withoutStrings string) error {
	if strings.TrimSpace(withoutStrings) == "" {
		return errors.New("it is not a query")
	}
	if strings.ContainsAny(withoutStrings, "\"'`") {
		return errors.New("a quote is not closed")
	}
	for _, pair := range []string{"()", "[]", "{}"} {
		if strings.Count(withoutStrings, pair[:1]) != strings.Count(withoutStrings, pair[1:]) {
			return fmt.Errorf("its brackets %s do not pair up", pair)
		}
	}
	return nil
}

// String returns the query as one line.
func (q Query) String() string { return strings.Join(strings.Fields(q.text), " ") }

func (q Query) namesNode() bool { return q.For("a") != q.For("b") }

// For fills the name in as data: escaped for its string, and for a regexp after =~ or !~.
func (q Query) For(node string) string {
	return queryToken().ReplaceAllStringFunc(q.text, func(token string) string {
		if token[0] == '#' {
			return token
		}
		parts := queryToken().FindStringSubmatch(token)
		operator, operand, name := parts[1], parts[2], node
		if operator != "" {
			name = regexp.QuoteMeta(node)
		}
		switch operand[0] {
		case '$':
			return operator + strconv.Quote(name)
		case '`':
			return operator + strconv.Quote(placeholder().ReplaceAllLiteralString(operand[1:len(operand)-1], name))
		default:
			quoted := strconv.Quote(name)
			// Each kind of string takes a backslash before its own quote only.
			escaped := strings.NewReplacer(`\\`, `\\`, `\"`, `\x22`, "'", `\x27`).Replace(quoted[1 : len(quoted)-1])
			return operator + placeholder().ReplaceAllLiteralString(operand, escaped)
		}
	})
}
