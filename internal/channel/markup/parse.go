// Package markup turns an agent's markdown into a chat service's own format, and cuts it to that service's limit.
package markup

import (
	"bytes"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxDepth bounds the nesting of quotes and lists, whose cost is quadratic. Deeper markers stay text.
const maxDepth = 16

// No parser here knows HTML or link definitions, which so stay text. Tables and strikes are our own, because the package
// of goldmark's extensions compiles large patterns at the start of every process that this binary runs as.
var (
	blockParser = sync.OnceValue(func() parser.Parser { return newParser() })
	fullParser  = sync.OnceValue(func() parser.Parser {
		return newParser(parser.NewCodeSpanParser(), rationed{parser.NewLinkParser(), brokenLinks}, parser.NewAutoLinkParser(),
			rationed{parser.NewEmphasisParser(), delimiters}, rationed{strikeParser{}, delimiters})
	})
)

func newParser(inline ...any) parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(InOrder(
			parser.NewSetextHeadingParser(), parser.NewThematicBreakParser(), shallow{parser.NewListParser()}, parser.NewListItemParser(),
			parser.NewCodeBlockParser(), parser.NewATXHeadingParser(), parser.NewFencedCodeBlockParser(),
			shallow{parser.NewBlockquoteParser()}, tableParser{}, parser.NewParagraphParser())...),
		parser.WithInlineParsers(InOrder(inline...)...))
}

// InOrder ranks goldmark's parsers or renderers as they are listed.
func InOrder(values ...any) (ranked []util.PrioritizedValue) {
	for rank, value := range values {
		ranked = append(ranked, util.Prioritized(value, rank))
	}
	return ranked
}

// shallow opens no block below maxDepth.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for above := parent; above != nil; above = above.Parent() {
		depth++
	}
	if depth > maxDepth {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, pc)
}

// table is a run of lines between bars. It needs no header, so that the rest of one that Split cut is a table too.
type table struct{ ast.CodeBlock }

type tableParser struct{}

func (tableParser) Trigger() []byte                             { return []byte{'|'} }
func (tableParser) CanInterruptParagraph() bool                 { return true }
func (tableParser) CanAcceptIndentedLine() bool                 { return false }
func (tableParser) Close(ast.Node, text.Reader, parser.Context) {}

func (p tableParser) Open(_ ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	if node := new(table); p.Continue(node, reader, pc) != parser.Close {
		return node, parser.NoChildren
	}
	return nil, parser.NoChildren
}

func (tableParser) Continue(node ast.Node, reader text.Reader, _ parser.Context) parser.State {
	line, segment := reader.PeekLine()
	if row := bytes.TrimSpace(line); len(row) < 3 || row[0] != '|' || row[len(row)-1] != '|' {
		return parser.Close
	}
	node.Lines().Append(segment)
	reader.AdvanceToEOL()
	return parser.Continue | parser.NoChildren
}

// strike is text between two tildes on each side. One tilde is too often a home folder, or "about".
type strike struct{ ast.Emphasis }

type strikeParser struct{}

func (strikeParser) Trigger() []byte         { return []byte{'~'} }
func (strikeParser) IsDelimiter(b byte) bool { return b == '~' }
func (strikeParser) OnMatch(int) ast.Node    { return new(strike) }

func (strikeParser) CanOpenCloser(opener, closer *parser.Delimiter) bool {
	return opener.Char == closer.Char
}

func (p strikeParser) Parse(_ ast.Node, block text.Reader, pc parser.Context) ast.Node {
	before := block.PrecendingCharacter()
	if before == '~' {
		return nil
	}
	line, segment := block.PeekLine()
	tildes := parser.ScanDelimiter(line, before, 2, p)
	if tildes == nil || tildes.OriginalLength != 2 {
		return nil
	}
	tildes.Segment = segment.WithStop(segment.Start + 2)
	block.Advance(2)
	pc.PushDelimiter(tildes)
	return tildes
}
