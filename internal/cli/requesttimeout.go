package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// requestTimeout limits every request but a watch, up to the end of its answer.
type requestTimeout struct {
	next  http.RoundTripper
	limit time.Duration
}

func (t requestTimeout) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Get("watch") == "true" {
		return t.next.RoundTrip(request)
	}
	ctx, cancel := context.WithTimeout(request.Context(), t.limit)
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		if ctx.Err() != nil && request.Context().Err() == nil {
			err = fmt.Errorf("--request-timeout=%s has passed", t.limit)
		}
		cancel()
		return nil, err
	}
	response.Body = cancelOnClose{response.Body, cancel}
	return response, nil
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b cancelOnClose) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
