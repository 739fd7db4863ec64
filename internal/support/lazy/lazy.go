// Package lazy puts off work that most runs of the program never need.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles the pattern at its first use. Package variables would otherwise cost every idle agent their memory.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
