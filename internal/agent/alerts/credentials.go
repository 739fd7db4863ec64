package alerts

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"golang.org/x/net/http/httpguts"
)

type credentials struct {
	header http.Header
	// roots is nil for the system's.
	roots *x509.CertPool
}

// credentials reads the source's files. Errors name the flag, never a file's content.
func (s source) credentials() (credentials, error) {
	c := credentials{header: http.Header{"User-Agent": {"noderota"}, "Accept": {"application/json"}}}
	if s.Username != "" {
		_ = c.usePassword(s.Username, "")
	}
	for _, file := range []struct {
		flag, path string
		use        func(content string) error
	}{
		{"headers-file", s.HeadersFile, c.useHeaders},
		{"bearer-token-file", s.BearerTokenFile, c.useToken},
		{"password-file", s.PasswordFile, func(password string) error { return c.usePassword(s.Username, password) }},
		{"ca-file", s.CAFile, c.useCA},
	} {
		if file.path == "" {
			continue
		}
		content, err := readText(file.path)
		if err == nil {
			err = file.use(content)
		}
		if err != nil {
			return credentials{}, fmt.Errorf("--%s-%s: %w", strings.ToLower(s.product), file.flag, err)
		}
	}
	return c, nil
}

func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if pathError, is := errors.AsType[*os.PathError](err); is {
		// The path is left out: people paste the secret itself there.
		return "", fmt.Errorf("cannot read the file: %w", pathError.Err)
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if text == "" {
		return "", errors.New("the file is empty")
	}
	return text, nil
}

func (c *credentials) useToken(token string) error {
	if !httpguts.ValidHeaderFieldValue(token) {
		return errors.New("the token is not one line of text")
	}
	c.header.Set("Authorization", "Bearer "+strings.TrimPrefix(token, "Bearer "))
	return nil
}

func (c *credentials) usePassword(username, password string) error {
	(&http.Request{Header: c.header}).SetBasicAuth(username, password)
	return nil
}

func (c *credentials) useHeaders(content string) error {
	for i, line := range strings.Split(content, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("line %d is not of the form Name: value", i+1)
		}
		c.header.Set(name, value)
	}
	return nil
}

func (c *credentials) useCA(content string) error {
	c.roots = x509.NewCertPool()
	if !c.roots.AppendCertsFromPEM([]byte(content)) {
		return errors.New("the file holds no PEM certificate")
	}
	return nil
}
