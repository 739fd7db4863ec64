package lab

import (
	"compress/gzip"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

var errCut = errors.New("the link to the API server is cut")

// Link is one user's way to the API server. It records requests, and can be cut or made to fail.
type Link struct {
	Client kubernetes.Interface
	Config *rest.Config

	mu        sync.Mutex
	requests  []*Request
	intercept func(Request) int
	open      context.Context
	hangUp    context.CancelFunc
	proxy     *httptest.Server
}

// Refuse, returned by an interceptor, fails a request as a lost connection would.
const Refuse = -1

// NewLink returns a link for the user of config, such as Lab.Config.
func NewLink(config *rest.Config) (*Link, error) {
	link := &Link{Config: rest.CopyConfig(config)}
	link.open, link.hangUp = context.WithCancel(context.Background())
	link.Config.Wrap(func(next http.RoundTripper) http.RoundTripper { return linkTransport{link, next} })
	var err error
	link.Client, err = newClient(link.Config)
	return link, err
}

// Intercept has decide see each later request first. It returns 0 to pass it on, Refuse, or a status code to answer with.
func (l *Link) Intercept(decide func(Request) int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.intercept = decide
}

// Cut breaks open requests, watches included, and refuses new ones.
func (l *Link) Cut() { l.Fail(Refuse) }

// Fail breaks open requests, and answers new ones with a status code.
func (l *Link) Fail(code int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.intercept = func(Request) int { return code }
	l.hangUp()
	l.open, l.hangUp = context.WithCancel(context.Background())
}

// Restore ends Cut, Fail and Intercept.
func (l *Link) Restore() { l.Intercept(nil) }

// Requests returns all requests so far, oldest first.
func (l *Link) Requests() []Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	requests := make([]Request, len(l.requests))
	for i, request := range l.requests {
		requests[i] = *request
	}
	return requests
}

// Count is the number of requests so far, without watches.
func (l *Link) Count() int {
	return len(slices.DeleteFunc(l.Requests(), func(r Request) bool { return r.Watch }))
}

// Proxy lets another program use the link, until Close. It returns the way there.
func (l *Link) Proxy() (*rest.Config, error) {
	if l.proxy == nil {
		target, err := url.Parse(l.Config.Host)
		if err != nil {
			return nil, err
		}
		// The proxy adds no credentials: its users bring them.
		anonymous := rest.AnonymousClientConfig(l.Config)
		anonymous.WrapTransport = l.Config.WrapTransport
		transport, err := rest.TransportFor(anonymous)
		if err != nil {
			return nil, err
		}
		silent := log.New(io.Discard, "", 0)
		l.proxy = httptest.NewUnstartedServer(&httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: silent,
			ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		})
		l.proxy.EnableHTTP2, l.proxy.Config.ErrorLog = true, silent
		l.proxy.StartTLS()
	}
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: l.proxy.Certificate().Raw})
	return &rest.Config{Host: l.proxy.URL, BearerToken: l.Config.BearerToken, TLSClientConfig: rest.TLSClientConfig{CAData: authority}}, nil
}

// WriteKubeconfig writes a file that leads to the Proxy.
func (l *Link) WriteKubeconfig(path string) error {
	config, err := l.Proxy()
	if err != nil {
		return err
	}
	return writeKubeconfig(path, config)
}

// Close cuts the link for good.
func (l *Link) Close() {
	l.Cut()
	if l.proxy != nil {
		l.proxy.CloseClientConnections()
		l.proxy.Close()
	}
}

type linkTransport struct {
	link *Link
	next http.RoundTripper
}

func (t linkTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	l, record := t.link, describe(request)
	seen := *record
	l.mu.Lock()
	record.Pending, record.Reopened = true, record.reopens(l.requests)
	l.requests = append(l.requests, record)
	intercept, open := l.intercept, l.open
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		record.Pending = false
	}()
	if intercept != nil {
		if code := intercept(seen); code != 0 {
			return refusal(request, code)
		}
	}
	if open.Err() != nil {
		return refusal(request, Refuse)
	}
	ctx, cancel := context.WithCancel(request.Context())
	forget := context.AfterFunc(open, cancel)
	finish := func() { forget(); cancel() }
	sent := request.Clone(ctx)
	if !l.Config.DisableCompression && sent.Header.Get("Accept-Encoding") == "" {
		// The transport would ask for the same, but then hide the size of what came.
		sent.Header.Set("Accept-Encoding", "gzip")
	}
	response, err := t.next.RoundTrip(sent)
	if err != nil {
		finish()
		if open.Err() != nil {
			err = errCut
		}
		return nil, err
	}
	l.mu.Lock()
	record.Code, record.Open = response.StatusCode, true
	l.mu.Unlock()
	body := &meteredBody{
		ReadCloser: response.Body, link: l, record: record, open: open, finish: finish,
		framed: strings.Contains(response.Header.Get("Content-Type"), "protobuf"),
	}
	if response.Body = body; response.Header.Get("Content-Encoding") == "gzip" {
		body.unpacker = sync.OnceValues(func() (*gzip.Reader, error) { return gzip.NewReader(wire{body}) })
		response.Header.Del("Content-Encoding")
		response.Header.Del("Content-Length")
		response.ContentLength = -1
	}
	return response, nil
}

func refusal(request *http.Request, code int) (*http.Response, error) {
	if request.Body != nil {
		_ = request.Body.Close()
	}
	if code == Refuse {
		return nil, errCut
	}
	body := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","message":%q,"code":%d}`, http.StatusText(code), code)
	return &http.Response{
		StatusCode: code, Request: request, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(strings.NewReader(body)), ContentLength: int64(len(body)),
	}, nil
}
