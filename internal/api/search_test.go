package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"hubkeeper/internal/search"
)

func TestABadSearchNamesItsCause(t *testing.T) {
	r := newRig(t)
	r.Index = search.New(r.Store, r.Archives, r.Log)
	for parameters, cause := range map[string]string{
		"": "nothing to look for", "q=%22+%22%26!": "nothing to look for",
		"q=" + strings.Repeat("x", 1001): "1000 bytes", "q=" + strings.Repeat("x+", 65): "64 words",
		"q=x&speaker=me": "speaker", "q=x&since=today": "since", "q=x&until=1": "until", "q=x&generation=0": "generation",
		"q=x&limit=1001": "limit", "q=x&cursor=x": "cursor", "q=x&cursor=-9000000000000000000_1": "cursor",
	} {
		assert.Contains(t, expect[Problem](r, 400, "GET /v1/search?"+parameters, "").Error, cause, parameters)
	}
	assert.Contains(t, expect[Problem](r, 404, "GET /v1/search?q=x&conversation=nobody", "").Error, `"nobody"`)
	assert.Equal(t, map[string]any{"items": []any{}, "next": "", "behind": false},
		expect[map[string]any](r, 200, "GET /v1/search?q=%00%ff'x%5C:*&tag=%00", ""))
}
