package markup

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// ration bounds, for one paragraph, a kind of mark that can each cost goldmark a pass over all of it.
type ration struct {
	name string
	most int
	// counts gets the rest of the line from the mark on, and what the parser made of it.
	counts func(line []byte, made ast.Node) bool
}

var (
	delimiters  = ration{"delimiters", 512, func(_ []byte, made ast.Node) bool { return made != nil }}
	brokenLinks = ration{"broken links", 16, func(line []byte, made ast.Node) bool { return made == nil && bytes.HasPrefix(line, []byte("](")) }}
)

// rationed leaves its marks as text once a paragraph has used its ration up.
type rationed struct {
	parser.InlineParser
	ration ration
}

func (r rationed) Parse(paragraph ast.Node, block text.Reader, pc parser.Context) ast.Node {
	noted, _ := paragraph.AttributeString(r.ration.name)
	used, _ := noted.(int)
	if used == r.ration.most {
		return nil
	}
	line, _ := block.PeekLine()
	made := r.InlineParser.Parse(paragraph, block, pc)
	if r.ration.counts(line, made) {
		paragraph.SetAttributeString(r.ration.name, used+1)
	}
	return made
}

// CloseBlock lets the parser of links turn the brackets that are still open into text.
func (r rationed) CloseBlock(paragraph ast.Node, block text.Reader, pc parser.Context) {
	if closer, closes := r.InlineParser.(parser.CloseBlocker); closes {
		closer.CloseBlock(paragraph, block, pc)
	}
}
