// Package lazy keeps work out of the binary's start, which every command and every container's shim pays for.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles expr when it is first needed.
func Regexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
