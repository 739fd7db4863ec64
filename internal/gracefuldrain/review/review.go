// Package review speaks the admission protocol: it turns a review into a Request, and an Answer into a response.
package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Operation is what a request would do to a pod.
type Operation string

const (
	Evict  Operation = "evict"
	Delete Operation = "delete"
	// Other is anything else that a widened configuration sends, and the deletion of a whole collection.
	Other Operation = "other"
)

// Request is one review.
type Request struct {
	UID             types.UID
	Operation       Operation
	Namespace, Name string
	DryRun          bool
	Options         metav1.DeleteOptions
	// Pod comes with a Delete only.
	Pod *corev1.Pod
}

// Answer lets the request pass at its zero value.
type Answer struct {
	// Refusal, if set, is the message of a 429.
	Refusal string
	// PDB, if set, says which PDB is the cause, in the form that drainers know from the API server.
	PDB string
	// AsNotFound makes the refusal a 404.
	AsNotFound bool
}

var reviewType = metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}

// Parse reads an admission.k8s.io/v1 AdmissionReview.
func Parse(body []byte) (Request, error) {
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(body, &review); err != nil {
		return Request{}, fmt.Errorf("not an AdmissionReview: %w", err)
	}
	if review.TypeMeta != reviewType {
		return Request{}, errors.New("not an AdmissionReview of " + reviewType.APIVersion)
	}
	asked := review.Request
	if asked == nil || asked.UID == "" {
		return Request{}, errors.New("the review has no request with a uid")
	}
	request := Request{
		UID: asked.UID, Operation: operationOf(asked), Namespace: asked.Namespace, Name: asked.Name,
		DryRun: asked.DryRun != nil && *asked.DryRun,
	}
	var err error
	switch request.Operation {
	case Evict:
		err = request.readEviction(asked)
	case Delete:
		err = request.readDeletion(asked)
	}
	// kubectl asks for a dry eviction in the body, which the review's own field does not reflect.
	request.DryRun = request.DryRun || len(request.Options.DryRun) > 0
	return request, err
}

func operationOf(asked *admissionv1.AdmissionRequest) Operation {
	switch {
	case asked.Resource.Group != "" || asked.Resource.Resource != "pods" || asked.Namespace == "" || asked.Name == "":
		return Other
	case asked.Operation == admissionv1.Create && asked.SubResource == "eviction":
		return Evict
	case asked.Operation == admissionv1.Delete && asked.SubResource == "":
		return Delete
	default:
		return Other
	}
}

func (r *Request) readEviction(asked *admissionv1.AdmissionRequest) error {
	var eviction policyv1.Eviction
	if err := json.Unmarshal(asked.Object.Raw, &eviction); err != nil {
		return fmt.Errorf("request.object is not an Eviction: %w", err)
	}
	if eviction.DeleteOptions != nil {
		r.Options = *eviction.DeleteOptions
	}
	return nil
}

func (r *Request) readDeletion(asked *admissionv1.AdmissionRequest) error {
	r.Pod = &corev1.Pod{}
	if err := json.Unmarshal(asked.OldObject.Raw, r.Pod); err != nil {
		return fmt.Errorf("request.oldObject is not a Pod: %w", err)
	}
	if r.Pod.Namespace != r.Namespace || r.Pod.Name != r.Name {
		return errors.New("request.oldObject is not the pod that the request names")
	}
	if len(asked.Options.Raw) == 0 {
		return nil
	}
	if err := json.Unmarshal(asked.Options.Raw, &r.Options); err != nil {
		return fmt.Errorf("request.options are not DeleteOptions: %w", err)
	}
	return nil
}

// Targets reports whether the request's preconditions hold for the pod. If not, the API server refuses it.
func (r Request) Targets(pod *corev1.Pod) bool {
	wanted := r.Options.Preconditions
	if wanted == nil {
		return true
	}
	return (wanted.UID == nil || *wanted.UID == pod.UID) &&
		(wanted.ResourceVersion == nil || *wanted.ResourceVersion == pod.ResourceVersion)
}

func (a Answer) review(uid types.UID) admissionv1.AdmissionReview {
	response := &admissionv1.AdmissionResponse{UID: uid, Allowed: a.Refusal == ""}
	if !response.Allowed {
		// No Retry-After: client-go would sleep on it inside the caller's one call.
		response.Result = &metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusTooManyRequests,
			Reason: metav1.StatusReasonTooManyRequests, Message: a.Refusal,
		}
		if a.AsNotFound {
			response.Result.Code, response.Result.Reason = http.StatusNotFound, metav1.StatusReasonNotFound
		}
		if a.PDB != "" {
			response.Result.Details = &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: a.PDB}}}
		}
	}
	return admissionv1.AdmissionReview{TypeMeta: reviewType, Response: response}
}
