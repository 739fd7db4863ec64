package review

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

const (
	eviction = `"operation":"CREATE","subResource":"eviction","object":`
	deletion = `"operation":"DELETE","oldObject":{"metadata":{"namespace":"shop","name":"web"}}`
)

func reviewOf(fields string) string {
	return `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1",` +
		`"resource":{"version":"v1","resource":"pods"},"namespace":"shop","name":"web",` + fields + `}}`
}

func serve(body io.Reader, decide func(Request) Answer) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler := Handler{Decide: func(_ context.Context, r Request) Answer { return decide(r) }, Malformed: func(error) {}}
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/review", body))
	return response
}

func TestParse(t *testing.T) {
	for name, c := range map[string]struct {
		fields    string
		operation Operation
		dryRun    bool
	}{
		"an eviction":                   {eviction + `{}`, Evict, false},
		"a dry run in the query":        {eviction + `{},"dryRun":true`, Evict, true},
		"a dry run in the body":         {eviction + `{"deleteOptions":{"dryRun":["All"]}},"dryRun":false`, Evict, true},
		"a delete":                      {deletion + `,"options":{"gracePeriodSeconds":3}`, Delete, false},
		"the delete of a collection":    {deletion + `,"name":""`, Other, false},
		"an update is none of our work": {`"operation":"UPDATE"`, Other, false},
	} {
		request, err := Parse([]byte(reviewOf(c.fields)))
		if err != nil || request.Operation != c.operation || request.DryRun != c.dryRun {
			t.Errorf("%s: got %+v, %v", name, request, err)
		}
	}
}

type endless struct{}

func (endless) Read(buffer []byte) (int, error) { return len(buffer), nil }

func TestBadReviewsAreRefusedUndecided(t *testing.T) {
	for name, c := range map[string]struct {
		body io.Reader
		code int
	}{
		"empty":                 {strings.NewReader(""), 400},
		"not JSON":              {strings.NewReader("<html>"), 400},
		"deeply nested":         {strings.NewReader(strings.Repeat("[", 1<<20)), 400},
		"another version":       {strings.NewReader(strings.Replace(reviewOf(deletion), "k8s.io/v1", "k8s.io/v1beta1", 1)), 400},
		"no request":            {strings.NewReader(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}`), 400},
		"no eviction":           {strings.NewReader(reviewOf(eviction + `null`)), 400},
		"no pod":                {strings.NewReader(reviewOf(`"operation":"DELETE"`)), 400},
		"another pod":           {strings.NewReader(reviewOf(deletion + `,"name":"db"`)), 400},
		"options of wrong type": {strings.NewReader(reviewOf(deletion + `,"options":{"gracePeriodSeconds":"x"}`)), 400},
		"said to be too large":  {bytes.NewReader(make([]byte, maxSize+1)), 413},
		"without end":           {endless{}, 413},
	} {
		response := serve(c.body, func(Request) Answer { t.Errorf("%s: was decided on", name); return Answer{} })
		if response.Code != c.code {
			t.Errorf("%s: got %d %s, want %d", name, response.Code, response.Body, c.code)
		}
	}
}

func FuzzReview(f *testing.F) {
	f.Add(reviewOf(eviction+`{"deleteOptions":{"preconditions":{"uid":"a"},"dryRun":["All"]}}`), "")
	f.Add(reviewOf(deletion+`,"options":{"gracePeriodSeconds":3}`), "held")
	f.Add(reviewOf(`"operation":"DELETE","oldObject":null`), "held")
	f.Fuzz(func(t *testing.T, body, refusal string) {
		var decided *Request
		response := serve(strings.NewReader(body), func(r Request) Answer { decided = &r; return Answer{Refusal: refusal} })
		if decided == nil {
			if response.Code != http.StatusBadRequest && response.Code != http.StatusRequestEntityTooLarge {
				t.Fatalf("an undecided review got %d", response.Code)
			}
			return
		}
		if decided.Operation != Other && (decided.Name == "" || decided.Namespace == "") || (decided.Operation == Delete) != (decided.Pod != nil) {
			t.Fatalf("an incomplete request was decided on: %+v", decided)
		}
		var answer admissionv1.AdmissionReview
		if err := json.Unmarshal(response.Body.Bytes(), &answer); err != nil {
			t.Fatal(err)
		}
		got := answer.Response
		if got.UID != decided.UID || got.Allowed != (refusal == "") || (!got.Allowed && got.Result.Code != http.StatusTooManyRequests) {
			t.Fatalf("the refusal %q became %+v", refusal, got)
		}
	})
}
