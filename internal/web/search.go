package web

import (
	"net/http"
	"net/url"
	"time"

	"hubkeeper/internal/api"
)

const hitPage = 25

type searchView struct {
	Asked    url.Values
	Speakers []string
	Filtered bool
	Hits     []hitView
	Behind   bool
	Problem  string
	Pager    pager
}

type hitView struct {
	api.Hit
	Stretches []stretch
}

func (c *console) search(v visit) (page, error) {
	view := searchView{Asked: v.Form, Speakers: []string{"user", "agent", "summary", "tool"}}
	p := page{template: "search", Title: "Search", Section: "search", Data: &view}
	filters := []string{"conversation", "generation", "tag", "speaker", "since", "until"}
	query := v.query(hitPage, append(filters, "q")...)
	for _, filter := range filters {
		view.Filtered = view.Filtered || query.Get(filter) != ""
	}
	if query.Get("q") == "" {
		return p, nil
	}
	results, err := v.find(query)
	if err != nil { // The form stays, to be corrected.
		p.status, view.Problem = explain(err)
	}
	for _, hit := range results.Items {
		view.Hits = append(view.Hits, hitView{hit, highlight(hit)})
	}
	view.Behind, view.Pager = results.Behind, v.pager(results.Next)
	return p, nil
}

// find takes since and until as UTC days, both included.
func (v visit) find(query url.Values) (api.SearchResults, error) {
	for name, days := range map[string]int{"since": 0, "until": 1} {
		if query.Get(name) == "" {
			continue
		}
		day, err := time.Parse(time.DateOnly, query.Get(name))
		if err != nil {
			return api.SearchResults{}, refuse(http.StatusBadRequest, name+" takes a day such as 2026-03-01")
		}
		query.Set(name, day.AddDate(0, 0, days).Format(time.RFC3339))
	}
	return v.api.Search(v.Context(), query)
}

func highlight(hit api.Hit) (stretches []stretch) {
	characters, shown := []rune(hit.Snippet), 0
	for _, match := range hit.Matches {
		stretches = append(stretches, stretch{Text: string(characters[shown:match.Start])}, stretch{string(characters[match.Start:match.End]), true})
		shown = match.End
	}
	return append(stretches, stretch{Text: string(characters[shown:])})
}
