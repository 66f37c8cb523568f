package oncall

import (
	"strings"
	"time"
)

// span is a duration as an operator would say it.
func span(d time.Duration) string { return max(d, 0).Round(time.Second).String() }

// sentence turns an error's text into one.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}

func when(at *time.Time) time.Time {
	if at == nil {
		return time.Time{}
	}
	return *at
}
