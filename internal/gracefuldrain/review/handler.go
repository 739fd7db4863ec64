package review

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// maxSize is twice the largest object that the API server stores by default, which leaves room for JSON's bulk.
const maxSize = 3 << 20

// Handler serves reviews.
type Handler struct {
	Decide func(context.Context, Request) Answer
	// Malformed hears of each body that was refused.
	Malformed func(error)
}

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, err := read(w, r)
	if err != nil {
		h.Malformed(err)
		code := http.StatusBadRequest
		if _, oversized := errors.AsType[*http.MaxBytesError](err); oversized {
			code = http.StatusRequestEntityTooLarge
		}
		http.Error(w, err.Error(), code)
		return
	}
	answer := h.Decide(r.Context(), request)
	w.Header().Set("Content-Type", "application/json")
	// A write fails only when the caller has gone, and all that was decided is on the pod.
	_ = json.NewEncoder(w).Encode(answer.review(request.UID))
}

func read(w http.ResponseWriter, r *http.Request) (Request, error) {
	if r.ContentLength > maxSize {
		return Request{}, &http.MaxBytesError{Limit: maxSize}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxSize))
	if err != nil {
		return Request{}, fmt.Errorf("reading the review: %w", err)
	}
	return Parse(body)
}
