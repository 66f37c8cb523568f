package spend

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/gateway"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testbed"
)

func TestBuiltInPricesAreThoseOfTheCLI(t *testing.T) {
	prices := claudePrices()
	for _, entry := range slices.Sorted(maps.Keys(prices)) {
		t.Run(entry, func(t *testing.T) {
			t.Parallel()
			name, long := strings.CutSuffix(entry, longSuffix)
			// The counts differ enough that no two wrong prices cancel out, and the prompt is at the edge of long.
			tokens := gateway.Tokens{Input: 1009, Output: 307, CacheRead: longPrompt - 10013, CacheWrite5m: 7001, CacheWrite1h: 2003}
			if long {
				tokens.CacheRead++
			}
			model, err := scripted.Start(func(context.Context, *scripted.Request) scripted.Reply {
				return scripted.Reply{Text: "ok", Usage: scripted.Usage{
					InputTokens: 1009, OutputTokens: 307, CacheReadTokens: int(tokens.CacheRead), CacheWriteTokens: 9004,
					CacheLifetimes: scripted.CacheLifetimes{FiveMinutes: 7001, Hour: 2003},
				}}
			})
			require.NoError(t, err)
			t.Cleanup(model.Close)
			home := t.TempDir()
			cli := exec.CommandContext(t.Context(), filepath.Join(testbed.CLIDir(t), "claude"), "-p", "--output-format=json", "--model="+name, "hello")
			cli.Dir, cli.Env = home, []string{
				"PATH=/usr/bin:/bin", "HOME=" + home, "TMPDIR=" + home, "ANTHROPIC_BASE_URL=" + model.URL(), "ANTHROPIC_API_KEY=" + scripted.Key,
				"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP=1",
			}
			output, err := cli.Output()
			require.NoError(t, err, string(output))
			var result struct {
				USD float64 `json:"total_cost_usd"`
			}
			require.NoError(t, json.Unmarshal(output, &result))
			cost, _ := prices.cost(gateway.Usage{Model: name, Tokens: tokens})
			assert.InDelta(t, result.USD, cost.USD(), 1e-9)
		})
	}
}

func pricesFrom(t *testing.T, text string) (Prices, error) {
	path := filepath.Join(t.TempDir(), "prices.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return LoadPrices(path)
}

func TestPricesComeFromTheFileFirstAndAreNeverGuessed(t *testing.T) {
	const one = `{"input": 1, "output": 1, "cache_read": 1, "cache_write_5m": 1, "cache_write_1h": 1}`
	prices, err := pricesFrom(t, "\uFEFF{\r\n\"own\": "+one+",\r\n\"claude-opus-5\": "+one+"}\r\n")
	require.NoError(t, err)
	for model, want := range map[string]struct {
		usd   store.Nanodollars
		known bool
	}{
		"own": {1, true}, "claude-opus-5": {1, true}, "claude-haiku-4-5-20251001": {5, true},
		"claude-opus-5-9": {75, false}, "claude-opus-5-5:fast": {75, false}, "": {75, false},
	} {
		cost, known := prices.cost(gateway.Usage{Model: model, Tokens: gateway.Tokens{Output: 1e6}})
		assert.Equal(t, want.usd*store.Dollar, cost, model)
		assert.Equal(t, want.known, known, model)
	}
}

func TestAGPTPromptIsLongPast272000Tokens(t *testing.T) {
	tokens := gateway.Tokens{Input: 100_000, CacheRead: 72_000, CacheWrite5m: 100_000, Output: 1000}
	cost, known := builtIn().cost(gateway.Usage{Model: "gpt-6.1-sol-2026-09-29", Tokens: tokens})
	assert.True(t, known)
	assert.InDelta(t, 0.2+0.0072+0.25+0.01, cost.USD(), 1e-9)
	tokens.Input++
	cost, _ = builtIn().cost(gateway.Usage{Model: "gpt-6.1-sol", Tokens: tokens})
	assert.InDelta(t, 0.400004+0.0144+0.5+0.015, cost.USD(), 1e-9)
	_, known = builtIn().cost(gateway.Usage{Model: "gpt-6.1-sol-2026-09-29:fast", Tokens: tokens})
	assert.False(t, known)
}

func TestBadPricesNameTheirFault(t *testing.T) {
	for text, cause := range map[string]string{
		``:                         "is not JSON",
		`{"m": {"input": "3"}}`:    "is not JSON",
		`{"m": {"input": 3}}`:      `model "m": output needs a price`,
		`{"m": {"input": -1}}`:     "input needs a price",
		`{"m": {"input": null}}`:   "input needs a price",
		`{"m": {"inptu": 3}}`:      `unknown field "inptu"`,
		strings.Repeat(" ", 2<<20): "over the limit",
	} {
		_, err := pricesFrom(t, text)
		assert.ErrorContains(t, err, cause)
	}
}

func TestPricesMayBeInUTF16(t *testing.T) {
	text := `{"own": {"input": 1, "output": 2, "cache_read": 3, "cache_write_5m": 4, "cache_write_1h": 5}}`
	prices, err := pricesFrom(t, "\xff\xfe"+strings.Join(strings.Split(text, ""), "\x00")+"\x00")
	require.NoError(t, err)
	assert.Equal(t, price{1, 2, 3, 4, 5}, prices["own"])
}
