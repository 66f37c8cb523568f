// Package retryafter reads how long a server asks its client to wait.
package retryafter

import (
	"net/http"
	"strconv"
	"time"
)

// In reads Retry-After, as seconds or as a date. It is zero if there is none that can be read.
func In(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}
