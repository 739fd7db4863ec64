package notify

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/router"
)

// URL is a shoutrrr address. Any part of it may be a secret, so it prints as its service's name.
type URL string

func (u URL) String() string {
	scheme, _, found := strings.Cut(string(u), "://")
	if !found {
		return ""
	}
	service, _, _ := strings.Cut(strings.ToLower(scheme), "+")
	return service
}

// ParseURL checks an address without using the network. Its errors hold no part of it.
func ParseURL(text string) (URL, error) {
	address := URL(unquoted(text))
	if err := address.check(); err != nil {
		return "", err
	}
	return address, nil
}

// ParseSlackHook turns https://hooks.slack.com/services/A/B/C into slack://A/B/C.
func ParseSlackHook(text string) (URL, error) {
	hook, err := url.Parse(unquoted(text))
	if err == nil {
		if token := strings.TrimPrefix(hook.Path, "/services/"); strings.Count(token, "/") == 2 {
			return ParseURL("slack://" + token)
		}
	}
	return "", errors.New("it is not a Slack webhook, whose path is /services/A/B/C")
}

func unquoted(text string) string {
	text = strings.TrimSpace(text)
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
		return text[1:last]
	}
	return text
}

func (u URL) check() error {
	parsed, err := url.Parse(string(u))
	if err != nil || u.String() == "" {
		return errors.New("it is not a URL of the form service://...; special characters in it need percent-encoding")
	}
	services := &router.ServiceRouter{}
	if known := services.ListServices(); !slices.Contains(known, u.String()) {
		slices.Sort(known)
		return fmt.Errorf("it names no known service; a plain webhook is generic+https://..., and the services are %s", strings.Join(known, ", "))
	}
	if u.String() == "matrix" {
		return nil // checking it would log in, and a chat server's outage must not stop the agent
	}
	// shoutrrr takes the form that kured's users have, and then fails each message.
	if parsed.Scheme == "teams" && !strings.HasPrefix(parsed.Query().Get("host"), "https://") {
		return errors.New("for Teams, write teams://?host= and then a Power Automate workflow's URL, percent-encoded")
	}
	err = guarded(func() error {
		_, err := services.Locate(string(u))
		return err
	})
	if err != nil {
		return errors.New(u.redact(err))
	}
	return nil
}

var (
	anyURL = regexp.MustCompile(`[A-Za-z0-9+]+://[^\s"]*`)
	word   = regexp.MustCompile(`[\pL\pN]+`)
)

// redact returns the error as one line, without any word of the address.
func (u URL) redact(err error) string {
	_, address, _ := strings.Cut(string(u), "://")
	decoded, _ := url.PathUnescape(address)
	secrets := word.FindAllString(strings.ToLower(address+" "+decoded), -1)
	text := anyURL.ReplaceAllString(err.Error(), "***")
	text = word.ReplaceAllStringFunc(text, func(candidate string) string {
		lower := strings.ToLower(candidate)
		const longSecret = 6 // services glue prefixes to tokens; shorter ones would match by chance
		if slices.ContainsFunc(secrets, func(s string) bool { return s == lower || (len(s) >= longSecret && strings.Contains(lower, s)) }) {
			return "***"
		}
		return candidate
	})
	return strings.Join(strings.Fields(text), " ")
}
