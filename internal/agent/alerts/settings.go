package alerts

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Settings name the sources of alerts and say which alerts block.
type Settings struct {
	Prometheus, Alertmanager Server
	// NameFilter names the alerts to ignore, or with MatchOnly the only ones that block.
	NameFilter *regexp.Regexp
	MatchOnly  bool
	FiringOnly bool
	// An alert blocks if it fits one of Match, or Match is empty, and fits none of Ignore.
	Match, Ignore []Selector
	Queries       []Query
	// Timeout bounds one whole check.
	Timeout time.Duration
}

// Server is an HTTP API and the way to log in to it. The files are read for each check,
// so a rotated Secret needs no restart.
type Server struct {
	// URL is nil for a source that is not used.
	URL                    *url.URL
	BearerTokenFile        string
	Username, PasswordFile string
	CAFile, HeadersFile    string
}

// ParseURL checks a server's address. Its error does not repeat it, since it may hold a password.
func ParseURL(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Hostname() == "" {
		return nil, errors.New("it is not a URL such as http://prometheus.monitoring:9090")
	}
	// An unescaped / or # in a password would leave the password's start as the host.
	if strings.Contains(address.Path+address.Fragment, "@") {
		return nil, errors.New("special characters in its user and password need percent-encoding")
	}
	return address, nil
}

// Enabled says whether there is a source to ask.
func (s Settings) Enabled() bool { return s.Prometheus.URL != nil || s.Alertmanager.URL != nil }

// Describe lists the sources and filters, one a line, without secrets.
func (s Settings) Describe() []string {
	if !s.Enabled() {
		return nil
	}
	var lines []string
	for _, source := range s.sources() {
		lines = append(lines, source.String())
	}
	if s.NameFilter != nil && s.MatchOnly {
		lines = append(lines, fmt.Sprintf("only names matching %s", s.NameFilter))
	} else if s.NameFilter != nil {
		lines = append(lines, fmt.Sprintf("ignoring names matching %s", s.NameFilter))
	}
	if s.FiringOnly {
		lines = append(lines, "ignoring pending alerts")
	}
	for _, selector := range s.Match {
		lines = append(lines, "only "+selector.String())
	}
	for _, selector := range s.Ignore {
		lines = append(lines, "ignoring "+selector.String())
	}
	for _, query := range s.Queries {
		lines = append(lines, "query "+query.String())
	}
	return lines
}

func (s Settings) prometheus() source   { return source{"Prometheus", s.Prometheus} }
func (s Settings) alertmanager() source { return source{"Alertmanager", s.Alertmanager} }

func (s Settings) sources() []source {
	return slices.DeleteFunc([]source{s.prometheus(), s.alertmanager()}, func(s source) bool { return s.URL == nil })
}

func (s Settings) blocks(alert labels) bool {
	fits := func(selector Selector) bool { return selector.matches(alert) }
	switch {
	case alert.isOurs():
		return false
	case s.NameFilter != nil && s.NameFilter.MatchString(alert.name()) != s.MatchOnly:
		return false
	case s.FiringOnly && alert[stateLabel] != firing:
		return false
	default:
		return (len(s.Match) == 0 || slices.ContainsFunc(s.Match, fits)) && !slices.ContainsFunc(s.Ignore, fits)
	}
}
