package hook

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/noderota/noderota/internal/support/secretfile"
)

// endpoint is where an HTTP hook is. Any part of it may be a secret.
type endpoint struct {
	url    *url.URL
	header http.Header
}

func readEndpoint(path string) (endpoint, error) {
	text, err := secretfile.Read(path)
	if err != nil {
		return endpoint{}, err
	}
	first, headers, _ := strings.Cut(text, "\n")
	e, err := parseEndpoint(strings.TrimSpace(first))
	if err != nil {
		return endpoint{}, errors.New("the first line of the file is not an http or https URL")
	}
	// The empty line stands for the URL's, so that an error counts the file's lines.
	return e, secretfile.SetHeaders(e.header, "\n"+headers)
}

func parseEndpoint(text string) (endpoint, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return endpoint{}, errors.New("its URL is not of the form https://HOST/PATH; special characters in it need percent-encoding")
	}
	return endpoint{parsed, http.Header{}}, nil
}

// redact removes the endpoint from a reply, since servers echo the path or the token that they refuse.
func (e endpoint) redact(reply string) string {
	// Shorter texts would match by chance. A part must be longer, or the words of a path would vanish from every reply.
	const shortestValue, shortestPart = 4, 8
	secrets := slices.DeleteFunc(e.values(), func(value string) bool { return len(value) < shortestValue })
	for _, value := range slices.Clone(secrets) {
		for part := range strings.FieldsFuncSeq(value, func(c rune) bool { return strings.ContainsRune(`/?&=,;:@" `, c) }) {
			if len(part) >= shortestPart {
				secrets = append(secrets, part)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, "***")
	}
	return strings.NewReplacer(pairs...).Replace(reply)
}

func (e endpoint) values() []string {
	u := e.url
	values := []string{u.String(), u.Host, u.Hostname(), u.Path, u.EscapedPath(), u.RawQuery}
	if u.User != nil {
		password, _ := u.User.Password()
		values = append(values, u.User.Username(), password, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	for _, list := range u.Query() {
		values = append(values, list...)
	}
	for _, list := range e.header {
		_, credentials, _ := strings.Cut(list[0], " ")
		values = append(values, list[0], credentials)
	}
	return values
}
