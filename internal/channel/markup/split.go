package markup

import (
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"
)

const space = " \t\r\n"

// Split cuts markdown into parts that fit: between paragraphs if it can, else lines, else words, else characters.
// A code block stays whole. One that fits no part is closed and opened again, with its language.
// Only white space at the cuts is dropped, so blank text has no parts.
//
// fits is asked about the whole text once, so it should judge a length before it does anything slow.
// A single character that it refuses is a part all the same.
func Split(markdown string, fits func(part string) bool) (parts []string) {
	if strings.Trim(markdown, space) == "" {
		return nil
	}
	if fits(markdown) {
		return []string{markdown}
	}
	prose := cutter{text: markdown, fits: fits}
	from := 0
	for _, block := range findCode(markdown) {
		if fits(prosePart(markdown[block.start:block.end], block.indented)) {
			prose.whole = append(prose.whole, block)
			continue
		}
		refence := block.refence()
		if !fits(refence(string(utf8.MaxRune))) {
			continue // Its opening line leaves no room for code, so it is cut like prose.
		}
		parts = append(parts, prose.cut(from, block.start)...)
		if marker := strings.Trim(markdown[block.start:block.opening], space+">"); marker != "" {
			parts = append(parts, cutter{text: marker, fits: fits}.cut(0, len(marker))...)
		}
		parts = append(parts, cutter{text: block.code, fits: fits, refence: refence}.cut(0, len(block.code))...)
		from, prose.whole = block.end, nil
	}
	return append(parts, prose.cut(from, len(markdown))...)
}

// cutter cuts prose or, with refence, the code of one block.
type cutter struct {
	text    string
	fits    func(string) bool
	refence func(string) string
	// whole are the blocks in text that fit a part, in order.
	whole []codeBlock
}

func (c cutter) cut(from, to int) (parts []string) {
	room := 0
	for from = c.skipBlank(from, to); from < to; from = c.skipBlank(from, to) {
		end := c.reach(from, min(from+room, to), to)
		if room = end - from; end < to {
			end = c.boundary(from, end)
		}
		// Less text can render as more, when a cut undoes its markup.
		for back, least := 1, c.least(from); end > least && !c.fits(c.part(from, end)); back *= 2 {
			end = c.boundary(from, max(least, end-back))
		}
		parts = append(parts, c.part(from, end))
		from = end
	}
	return parts
}

// skipBlank passes the white space before a part of prose, but for the indent of its first line.
func (c cutter) skipBlank(from, to int) int {
	if c.refence != nil {
		return from
	}
	first := to - len(strings.TrimLeft(c.text[from:to], space))
	line := from + lineStart(c.text[from:], first-from)
	if _, isCode := c.blockAt(first); first < to && (line == 0 || c.text[line-1] == '\n') && (isCode || first-line <= 4*maxDepth) {
		return line
	}
	return first
}

func (c cutter) part(from, to int) string {
	if c.refence != nil {
		return c.refence(c.text[from:to])
	}
	block, _ := c.blockAt(from)
	return prosePart(c.text[from:to], block.indented)
}

// prosePart moves a part that begins inside a list to the margin, where its indent would make it code.
func prosePart(part string, beginsWithIndentedCode bool) string {
	part = strings.TrimRight(part, space)
	if beginsWithIndentedCode || !strings.HasPrefix(part, " ") && !strings.HasPrefix(part, "\t") {
		return part
	}
	var moved strings.Builder
	margin := len(part)
	for line := range strings.Lines(part) {
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		if strings.Trim(line, space) != "" {
			margin = min(margin, indent)
		}
		moved.WriteString(line[min(margin, indent):])
	}
	return moved.String()
}

func (c cutter) blockAt(at int) (codeBlock, bool) {
	i := sort.Search(len(c.whole), func(i int) bool { return c.whole[i].end > at })
	if i < len(c.whole) && c.whole[i].start <= at {
		return c.whole[i], true
	}
	return codeBlock{}, false
}

// least is the end of the shortest part that may begin at from.
func (c cutter) least(from int) int {
	if block, isCode := c.blockAt(from); isCode {
		return block.end
	}
	if c.refence == nil {
		from = len(c.text) - len(strings.TrimLeft(c.text[from:], space))
	}
	_, size := utf8.DecodeRuneInString(c.text[from:])
	return from + size
}

// reach is the furthest end of a part that fits. It tries likely first, since one part holds about as much as the last.
// Then it doubles its steps, and so never looks at much more than one part.
func (c cutter) reach(from, likely, to int) int {
	fitsUpTo := func(end int) bool { return c.fits(c.part(from, c.runeStart(end))) }
	good, step := c.least(from), 512
	if likely > good && fitsUpTo(likely) {
		good, step = likely, 8
	}
	for ; good < to; step *= 2 {
		guess := min(good+step, to)
		if !fitsUpTo(guess) {
			return good + sort.Search(guess-good-1, func(n int) bool { return !fitsUpTo(good + n + 1) })
		}
		good = guess
	}
	return to
}

func (c cutter) runeStart(at int) int {
	for start := at; start < len(c.text) && start >= max(0, at-utf8.UTFMax+1); start-- {
		if utf8.RuneStart(c.text[start]) {
			if _, size := utf8.DecodeRuneInString(c.text[start:]); start+size > at {
				return start
			}
			break
		}
	}
	return at
}

// boundary is the best place to cut, up to limit. A better kind of place is worth up to half a part.
func (c cutter) boundary(from, limit int) int {
	least := c.least(from)
	half := max(least, (from+limit)/2)
	for _, kind := range []struct {
		lowest int
		is     func(at int) bool
	}{{half, c.betweenParagraphs}, {half, c.betweenLines}, {least, c.betweenWords}, {half, c.betweenGlyphs}, {least, c.betweenRunes}} {
		for at := limit; at >= kind.lowest; at-- {
			if block, isCode := c.blockAt(at); isCode {
				at = block.start
			}
			if at >= kind.lowest && kind.is(at) {
				return at
			}
		}
	}
	return least
}

func (c cutter) betweenParagraphs(at int) bool {
	return c.betweenLines(at) && (strings.HasSuffix(c.text[:at], "\n\n") || strings.HasSuffix(c.text[:at], "\n\r\n"))
}

func (c cutter) betweenLines(at int) bool { return c.text[at-1] == '\n' }

// betweenWords leaves a line of code whole, unless it fits no part.
func (c cutter) betweenWords(at int) bool {
	return c.betweenLines(at) || c.refence == nil && strings.IndexByte(space, c.text[at-1]) >= 0
}

// betweenGlyphs keeps accents with their letters, and joined emoji together.
func (c cutter) betweenGlyphs(at int) bool {
	const joiner = '\u200d'
	before, _ := utf8.DecodeLastRuneInString(c.text[:at])
	after, _ := utf8.DecodeRuneInString(c.text[at:])
	return c.betweenRunes(at) && before != joiner && after != joiner && !unicode.In(after, unicode.M, unicode.Sk)
}

func (c cutter) betweenRunes(at int) bool { return c.runeStart(at) == at }
