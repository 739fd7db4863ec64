package progress

import (
	"errors"
	"net/url"
	"strings"
)

// Fault words an error so that a row stays the same while its cause does: a watch's URL differs at each try.
func Fault(err error) string {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	first, _, _ := strings.Cut(err.Error(), "\n")
	return first
}
