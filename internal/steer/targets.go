package steer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/noderota/noderota/internal/kube"
	"github.com/noderota/noderota/internal/status"
)

// ParseNode reads a node's name, also as `kubectl get -o name` prints it.
func ParseNode(text string) (string, error) {
	name := strings.TrimPrefix(strings.ToLower(strings.Trim(text, " \t\r\n\ufeff")), "node/")
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("%q is not a node's name", text)
	}
	return name, nil
}

// ParseChoice reads node names or a selector. With neither, it picks all nodes.
func ParseChoice(args []string, selector string) (choice status.Choice, err error) {
	for _, arg := range args {
		name, err := ParseNode(arg)
		if err != nil {
			return status.Choice{}, err
		}
		choice.Names = append(choice.Names, name)
	}
	slices.Sort(choice.Names)
	choice.Names = slices.Compact(choice.Names)
	switch {
	case strings.TrimSpace(selector) == "":
	case len(args) > 0:
		return status.Choice{}, errors.New("--selector: give it or node names, not both")
	default:
		if choice.Selector, err = labels.Parse(selector); err != nil {
			return status.Choice{}, fmt.Errorf("--selector: %w", err)
		}
	}
	return choice, nil
}

// fetch reads the chosen nodes. It fails if a name is unknown or the selector matches nothing.
func fetch(ctx context.Context, nodes corev1client.NodeInterface, choice status.Choice) ([]status.Sighting, error) {
	if choice.Selector != nil {
		found, err := kube.List(ctx, nodes, kube.Filter{Labels: choice.Selector.String()}, status.See)
		if err == nil && len(found) == 0 {
			err = fmt.Errorf("--selector: no node matches %s", choice.Selector)
		}
		return found, err
	}
	var found []status.Sighting
	for _, name := range choice.Names {
		n, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		found = append(found, status.See(n))
	}
	return found, nil
}
