package spend

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"hubkeeper/internal/gateway"
	"hubkeeper/internal/lazy"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
)

const (
	maxPricesFile = 1 << 20
	maxPrice      = 10_000
	perMillion    = 1e6
	// A price whose name has longSuffix is for prompts of more than longPrompt tokens or, for a GPT model, longGPTPrompt.
	longSuffix    = ":long"
	longPrompt    = 100_000
	longGPTPrompt = 272_000
	gptPrefix     = "gpt-"
)

// price is in US dollars for a million tokens of each kind.
type price struct{ input, output, cacheRead, cacheWrite5m, cacheWrite1h float64 }

var priceNames = []string{"input", "output", "cache_read", "cache_write_5m", "cache_write_1h"}

func (p price) of(t gateway.Tokens) store.Nanodollars {
	usd := (p.input*float64(t.Input) + p.output*float64(t.Output) + p.cacheRead*float64(t.CacheRead) +
		p.cacheWrite5m*float64(t.CacheWrite5m) + p.cacheWrite1h*float64(t.CacheWrite1h)) / perMillion
	return store.Nanodollars(math.Round(usd * float64(store.Dollar)))
}

// Prices says what each model costs.
type Prices map[string]price

// builtIn has only prices that docs/spend.md gives a source for.
func builtIn() Prices {
	prices := claudePrices()
	for model, p := range gptPrices() {
		prices[model] = p
		prices[model+longSuffix] = price{2 * p.input, 1.5 * p.output, 2 * p.cacheRead, 2 * p.cacheWrite5m, 2 * p.cacheWrite1h}
	}
	return prices
}

// gptPrices have one price for a cache write, since the gateway counts all of OpenAI's as the shorter kind.
func gptPrices() Prices {
	sol := price{2, 10, 0.1, 2.5, 2.5}
	return Prices{
		"gpt-6.2-sol": sol, "gpt-6.1-sol": sol, "gpt-6-sol": {2, 10, 0.2, 2.5, 2.5},
		"gpt-6-luna": {0.1, 0.5, 0.01, 0.125, 0.125}, "gpt-5.6-luna": {0.2, 1.2, 0.02, 0.25, 0.25},
	}
}

func claudePrices() Prices {
	fable := price{10, 50, 1, 12.5, 20}
	opus := price{5, 25, 0.5, 6.25, 10}
	sonnet := price{3, 15, 0.3, 3.75, 6}
	return Prices{
		"claude-fable-5-1": {10, 50, 0.25, 12.5, 20}, "claude-fable-5": fable,
		"claude-opus-5-5": {4, 20, 0.2, 5, 8}, "claude-opus-5": opus,
		"claude-opus-4-8": opus, "claude-opus-4-7": opus, "claude-opus-4-6": opus, "claude-opus-4-5": opus,
		"claude-opus-4-1":   {15, 75, 1.5, 18.75, 30},
		"claude-sonnet-5-5": {2, 10, 0.1, 2.5, 4}, "claude-sonnet-5": {2, 10, 0.2, 2.5, 4},
		"claude-sonnet-4-6": sonnet, "claude-sonnet-4-5": sonnet,
		"claude-haiku-5-5": {0.1, 0.5, 0.01, 0.125, 0.2}, "claude-haiku-5-5" + longSuffix: {0.5, 2.5, 0.05, 0.625, 1},
		"claude-haiku-4-5": {1, 5, 0.1, 1.25, 2},
	}
}

// LoadPrices returns the built-in prices, overlaid with those in the file at path, unless that is empty.
func LoadPrices(path string) (Prices, error) {
	prices := builtIn()
	if path == "" {
		return prices, nil
	}
	if err := prices.read(path); err != nil {
		return nil, fmt.Errorf("HUBKEEPER_PRICES: %w", err)
	}
	return prices, nil
}

func (p Prices) read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(plaintext.Decode(file), maxPricesFile+1))
	if err != nil {
		return err
	}
	if len(text) > maxPricesFile {
		return errors.New("the file is over the limit of 1 MiB")
	}
	var models map[string]map[string]*float64
	if err := json.Unmarshal(text, &models); err != nil {
		return fmt.Errorf(`%s is not JSON of the form {"MODEL": {"input": 3, ...}}: %w`, path, err)
	}
	for _, model := range slices.Sorted(maps.Keys(models)) {
		if p[model], err = parsePrice(models[model]); err != nil {
			return fmt.Errorf("model %.80q: %w", model, err)
		}
	}
	return nil
}

// parsePrice wants every kind, since one that was left out would be free.
func parsePrice(given map[string]*float64) (price, error) {
	for name := range given {
		if !slices.Contains(priceNames, name) {
			return price{}, fmt.Errorf("unknown field %.80q: the fields are %v", name, priceNames)
		}
	}
	var usd []float64
	for _, name := range priceNames {
		amount := given[name]
		if amount == nil || *amount < 0 || *amount > maxPrice {
			return price{}, fmt.Errorf("%s needs a price from 0 to %d, in dollars for a million tokens", name, maxPrice)
		}
		usd = append(usd, *amount)
	}
	return price{usd[0], usd[1], usd[2], usd[3], usd[4]}, nil
}

// snapshotDate is how the APIs mark the release that a model's name stands for.
var snapshotDate = lazy.Regexp(`-(\d{8}|\d{4}-\d\d-\d\d)\b`)

// cost is what usage cost, if that is known. Otherwise it is the most that any known model would have charged.
func (p Prices) cost(usage gateway.Usage) (cost store.Nanodollars, known bool) {
	long := int64(longPrompt)
	if strings.HasPrefix(usage.Model, gptPrefix) {
		long = longGPTPrompt
	}
	for _, name := range []string{usage.Model, snapshotDate().ReplaceAllString(usage.Model, "")} {
		if found, ok := p[name+longSuffix]; ok && usage.Total()-usage.Output > long {
			return found.of(usage.Tokens), true
		}
		if found, ok := p[name]; ok {
			return found.of(usage.Tokens), true
		}
	}
	for _, other := range p {
		cost = max(cost, other.of(usage.Tokens))
	}
	return cost, false
}
