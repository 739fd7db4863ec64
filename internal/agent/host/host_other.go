//go:build !linux

package host

import (
	"errors"

	"github.com/sirupsen/logrus"
)

// New fails: only the operator commands run on other systems.
func New(Settings, logrus.FieldLogger) (Host, error) {
	return nil, errors.New("the agent runs on Linux only")
}
