package web

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"strconv"
	"unicode/utf8"

	"hubkeeper/internal/api"
)

// summaryPage is about how much Markdown a page renders.
const summaryPage = 48 << 10

func (c *console) archives(v visit) (page, error) {
	query := v.query(listPage, "conversation")
	archives, err := v.api.ArchivePage(v.Context(), query)
	return page{template: "archives", Title: "Archives", Section: "archives", Data: struct {
		Archives     []api.Archive
		Conversation string
		Pager        pager
	}{archives.Items, query.Get("conversation"), v.pager(archives.Next)}}, err
}

func (c *console) archive(v visit) (page, error) {
	name := v.PathValue("name")
	generation, badGeneration := strconv.Atoi(v.PathValue("generation"))
	number, badNumber := strconv.Atoi(cmp.Or(v.Form.Get("page"), "1"))
	if badGeneration != nil || badNumber != nil || number < 1 {
		return page{}, refuse(http.StatusBadRequest, "a generation and a page are whole numbers from 1")
	}
	if err := checkName(name); err != nil {
		return page{}, err
	}
	summary, err := v.api.Markdown(v.Context(), name, generation)
	if err != nil {
		return page{}, err
	}
	defer summary.Close()
	source, pages, err := cutPage(summary, number)
	if err != nil {
		return page{}, err
	}
	if number > pages {
		return page{}, refuse(http.StatusNotFound, fmt.Sprintf("this summary ends on page %d", pages))
	}
	var rendered bytes.Buffer
	err = c.markdown.Convert(source, &rendered)
	return page{template: "archive", Title: fmt.Sprintf("%s, generation %d", name, generation), Section: "archives", Data: struct {
		Name                                    string
		Generation, Page, Pages, Previous, Next int
		Summary                                 template.HTML
	}{name, generation, number, pages, number - 1, (number + 1) % (pages + 1), template.HTML(rendered.String())}}, err
}

// cutPage returns one page of a summary, and counts them all. A page ends after a message, unless that would double it.
func cutPage(summary io.Reader, wanted int) (source []byte, pages int, err error) {
	lines := bufio.NewScanner(summary)
	lines.Buffer(make([]byte, 2*summaryPage), 2*summaryPage)
	lines.Split(boundedLines)
	pages, filled, quoted := 1, 0, false
	for lines.Scan() {
		line := lines.Bytes()
		if between := quoted && line[0] == '\n'; filled >= summaryPage && between || filled >= 2*summaryPage {
			pages, filled = pages+1, 0
		}
		filled, quoted = filled+len(line), line[0] == '>'
		if pages == wanted {
			source = append(source, line...)
		}
	}
	return source, pages, lines.Err()
}

// boundedLines keeps each line's end, and splits one that is longer than a page between two characters.
func boundedLines(data []byte, atEOF bool) (end int, line []byte, _ error) {
	end = bytes.IndexByte(data[:min(len(data), summaryPage)], '\n') + 1
	switch {
	case end > 0:
	case len(data) > summaryPage:
		end = summaryPage
		for end > summaryPage-utf8.UTFMax && !utf8.RuneStart(data[end]) {
			end--
		}
	case atEOF && len(data) > 0:
		end = len(data)
	default:
		return 0, nil, nil
	}
	return end, data[:end], nil
}
