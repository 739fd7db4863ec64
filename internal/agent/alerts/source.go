package alerts

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"syscall"
)

type source struct {
	product string
	Server
}

// String leaves out all of the URL that might be secret.
func (s source) String() string { return s.product + " at " + s.URL.Host }

// get returns an answer that the caller must close.
func (s source) get(ctx context.Context, path string, parameters url.Values) (answer, error) {
	credentials, err := s.credentials()
	if err != nil {
		return answer{}, err
	}
	address := s.URL.JoinPath(path)
	query := address.Query()
	maps.Copy(query, parameters)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return answer{}, errors.New("its URL is not valid")
	}
	request.Header, request.Host = credentials.header, credentials.header.Get("Host")
	response, err := newClient(credentials.roots).Do(request) //nolint:bodyclose // the caller does
	if err != nil {
		return answer{}, steadyCause(ctx, err)
	}
	return newAnswer(ctx, response.StatusCode, response.Body), nil
}

func newClient(roots *x509.CertPool) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:             http.ProxyFromEnvironment,
			TLSClientConfig:   &tls.Config{RootCAs: roots},
			DisableKeepAlives: true,
		},
		// Headers from a file would follow a redirect to anywhere.
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			first := earlier[0].URL
			upgrade := first.Scheme == "http" && next.URL.Scheme == "https" && next.URL.Hostname() == first.Hostname()
			same := next.URL.Scheme == first.Scheme && next.URL.Host == first.Host
			if len(earlier) > 5 || (!same && !upgrade) {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

func statusError(status int) error {
	return fmt.Errorf("it answered %d %s", status, http.StatusText(status))
}

// steadyCause words a failed request without its URL, ports and times, which are secret or change.
func steadyCause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, is := errors.AsType[*net.DNSError](err); is {
		return errors.New("its name does not resolve")
	}
	if _, is := errors.AsType[x509.UnknownAuthorityError](err); is {
		return errors.New("its certificate is signed by an unknown authority")
	}
	if _, is := errors.AsType[x509.HostnameError](err); is {
		return errors.New("its certificate is for another name")
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return errors.New("its certificate has expired or is not valid")
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return errors.New("it speaks HTTP, not HTTPS")
	}
	if code, is := errors.AsType[syscall.Errno](err); is && code != syscall.ECONNRESET && code != syscall.EPIPE {
		return code
	}
	return errors.New("the connection ended without a whole answer")
}
