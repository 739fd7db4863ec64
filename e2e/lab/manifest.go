package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
)

// CheckoutPath finds a path of noderota's checkout, from any folder in it. An absolute path stays as it is.
func CheckoutPath(path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	dir, err := os.Getwd()
	for err == nil {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "noderota")); err == nil {
			return filepath.Join(dir, path), nil
		}
		if dir == filepath.Dir(dir) {
			err = errors.New("run this inside noderota's checkout")
		}
		dir = filepath.Dir(dir)
	}
	return "", fmt.Errorf("looking for %s: %w", path, err)
}

// ReadManifest reads a YAML file of the checkout, such as deploy/noderota.yaml.
func ReadManifest(path string) ([]*unstructured.Unstructured, error) {
	full, err := CheckoutPath(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(full)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		object := &unstructured.Unstructured{}
		switch err := decoder.Decode(&object.Object); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, err)
		case len(object.Object) > 0:
			objects = append(objects, object)
		}
	}
}

// Apply applies objects on the server, as a GitOps tool does, and returns them as they are stored.
func (l *Lab) Apply(ctx context.Context, objects []*unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	var stored []*unstructured.Unstructured
	for _, object := range objects {
		client, content, err := l.clientFor(object)
		if err == nil {
			content, err = client.Apply(ctx, object.GetName(), content, metav1.ApplyOptions{FieldManager: "gitops", Force: true})
		}
		if err != nil {
			return nil, fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
		stored = append(stored, content)
	}
	return stored, nil
}

// ConfigOnNode returns the credentials of a service account, with a token that names a node as a pod's does.
func (l *Lab) ConfigOnNode(ctx context.Context, namespace, account, node string) (*rest.Config, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(24 * 60 * 60)),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Node", Name: node},
	}}
	answer, err := l.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("asking for a token on node %s: %w", node, err)
	}
	config := rest.CopyConfig(l.Config)
	// A pod asks for compression, which the lab's own clients have no use for.
	config.BearerToken, config.DisableCompression = answer.Status.Token, false
	return config, nil
}
