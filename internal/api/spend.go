package api

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"hubkeeper/internal/store"
)

// Spend is the tokens and cost of an agent's day, a conversation or a turn.
type Spend struct {
	Agent        string `json:"agent"`
	Day          string `json:"day,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	// Turn is absent from the one line for what was spent between turns.
	Turn   string    `json:"turn,omitempty"`
	Models []string  `json:"models,omitempty"`
	LastAt time.Time `json:"last_at"`

	Requests int64 `json:"requests"`
	// EstimatedRequests ended before their final count, so their tokens are partly a guess.
	EstimatedRequests int64       `json:"estimated_requests"`
	Tokens            SpendTokens `json:"tokens"`
	UnpricedTokens    int64       `json:"unpriced_tokens"`
	// CostUSD is null if any token's price is unknown. CostAtLeastUSD is then what the rest cost, if anything.
	CostUSD        *float64 `json:"cost_usd"`
	CostAtLeastUSD float64  `json:"cost_at_least_usd,omitzero"`
}

// SpendTokens counts each kind of token.
type SpendTokens struct {
	Input        int64 `json:"input"`
	Output       int64 `json:"output"`
	CacheRead    int64 `json:"cache_read"`
	CacheWrite5m int64 `json:"cache_write_5m"`
	CacheWrite1h int64 `json:"cache_write_1h"`
}

// Budget is how an agent's budget stands today. UsedUSD counts unpriced tokens at the highest known price.
type Budget struct {
	Agent    string  `json:"agent"`
	DailyUSD float64 `json:"daily_usd"`
	UsedUSD  float64 `json:"used_usd"`
}

// SpendReport is a page of days or conversations, and the budgets that are set.
type SpendReport struct {
	Page[Spend]
	Budgets []Budget `json:"budgets"`
}

// ConversationSpend is a page of turns, newest first. Total is null if nothing was spent.
type ConversationSpend struct {
	Page[Spend]
	Total *Spend `json:"total"`
}

var errSpendCursor = refuse(http.StatusBadRequest, `cursor takes the "next" of an earlier page`)

func (s *Server) spendRoutes() []route {
	return []route{
		{method: "GET", path: "/v1/spend", handle: s.getSpend},
		{method: "GET", path: "/v1/conversations/{name}/spend", handle: s.getConversationSpend},
	}
}

func (s *Server) getSpend(_ http.ResponseWriter, r *http.Request) (_ any, err error) {
	if err := s.Ledger.Flush(r.Context()); err != nil {
		return nil, err
	}
	var report SpendReport
	switch r.URL.Query().Get("by") {
	case "", "day":
		report.Page, err = s.spendByDay(r)
	case "conversation":
		report.Page, err = s.spendByConversation(r)
	default:
		err = refuse(http.StatusBadRequest, "by takes day or conversation")
	}
	for _, standing := range s.Ledger.Agents() {
		if standing.BudgetUSD > 0 {
			report.Budgets = append(report.Budgets, Budget{standing.Agent, standing.BudgetUSD, standing.ChargedUSD})
		}
	}
	return report, err
}

func (s *Server) spendByDay(r *http.Request) (Page[Spend], error) {
	var after store.Spend
	if cursor := r.URL.Query().Get("cursor"); cursor != "" {
		after.Day, after.Agent, _ = strings.Cut(cursor, "_")
		if day, err := time.Parse(time.DateOnly, after.Day); err != nil || day.Year() < 1 {
			return Page[Spend]{}, errSpendCursor
		}
	}
	return page(r, func(limit int) ([]store.Spend, error) { return s.Store.SpendByDay(r.Context(), after, limit) },
		showSpend, func(last store.Spend) string { return last.Day + "_" + last.Agent })
}

func (s *Server) spendByConversation(r *http.Request) (Page[Spend], error) {
	var after store.Spend
	if cursor := r.URL.Query().Get("cursor"); cursor != "" {
		digits, name, _ := strings.Cut(cursor, "_")
		rank, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || name == "" {
			return Page[Spend]{}, errSpendCursor
		}
		after.Cost, after.Conversation = store.Nanodollars(rank), name
	}
	return page(r, func(limit int) ([]store.Spend, error) { return s.Store.SpendByConversation(r.Context(), after, limit) },
		showSpend, func(last store.Spend) string { return fmt.Sprintf("%d_%s", last.Cost+last.Reserve, last.Conversation) })
}

func (s *Server) getConversationSpend(_ http.ResponseWriter, r *http.Request) (any, error) {
	ctx, name := r.Context(), r.PathValue("name")
	before, err := number(r, "cursor", math.MaxInt64, math.MaxInt64)
	if err != nil {
		return nil, errSpendCursor
	}
	if err := s.Ledger.Flush(ctx); err != nil {
		return nil, err
	}
	var report ConversationSpend
	total, err := s.Store.SpendOf(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		_, err = s.Store.Conversation(ctx, name)
	} else {
		report.Total = new(showSpend(total))
	}
	if err != nil {
		return nil, err
	}
	report.Page, err = page(r, func(limit int) ([]store.Spend, error) { return s.Store.SpendByTurn(ctx, name, before, limit) },
		showSpend, func(last store.Spend) string { return strconv.FormatInt(last.ID, 10) })
	return report, err
}

func showSpend(line store.Spend) Spend {
	shown := Spend{
		Agent: line.Agent, Day: line.Day, Conversation: line.Conversation, Models: line.Models, LastAt: line.LastAt,
		Requests: line.Requests, EstimatedRequests: line.Estimated, UnpricedTokens: line.UnpricedTokens,
		Tokens: SpendTokens{line.Input, line.Output, line.CacheRead, line.CacheWrite5m, line.CacheWrite1h},
	}
	if line.Turn != uuid.Nil {
		shown.Turn = line.Turn.String()
	}
	if line.UnpricedTokens == 0 {
		shown.CostUSD = new(line.Cost.USD())
	} else {
		shown.CostAtLeastUSD = line.Cost.USD()
	}
	return shown
}
