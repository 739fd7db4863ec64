// Package secretfile reads the files in which Secrets are mounted. Its errors show neither a path nor a content.
package secretfile

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// sizeLimit is that of a Secret.
const sizeLimit = 1 << 20

// Read gives the text without what editors add around it.
func Read(path string) (string, error) {
	data, err := readUpTo(path, sizeLimit+1)
	if pathError, is := errors.AsType[*fs.PathError](err); is {
		// The path is left out: people paste the secret itself there.
		return "", fmt.Errorf("cannot read the file: %w", pathError.Err)
	}
	switch text := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")); {
	case len(data) > sizeLimit:
		return "", errors.New("the file is larger than 1 MiB")
	case text == "":
		return "", errors.New("the file is empty")
	default:
		return text, nil
	}
}

func readUpTo(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// SetHeaders takes "Name: value" lines, and skips empty ones and comments.
func SetHeaders(header http.Header, lines string) error {
	for i, line := range strings.Split(lines, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("line %d is not of the form Name: value", i+1)
		}
		header.Set(name, value)
	}
	return nil
}

// Authorities reads PEM certificates.
func Authorities(text string) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(text)) {
		return nil, errors.New("the file holds no PEM certificate")
	}
	return roots, nil
}
