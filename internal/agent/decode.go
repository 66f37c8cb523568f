package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"hubkeeper/internal/lazy"
	"hubkeeper/internal/plaintext"
)

const (
	// MaxFileBytes bounds an agents file, as UTF-8.
	MaxFileBytes = 256 << 10
	// maxExpandedBytes bounds what aliases can make of a file. Each value counts for valueBytes more than its text.
	maxExpandedBytes = 16 * MaxFileBytes
	valueBytes       = 16
	// maxItems bounds a list, and the agents in a file.
	maxItems = 1000

	byReference = "a secret is never written here: name it, as {file: PATH} or {env: NAME}"
)

// credential matches well-known kinds of key, wherever they are pasted.
var credential = lazy.Regexp(`\b(sk-(ant|proj|svcacct)-|gh[pousr]_|github_pat_|glpat-|xox[abp]-)[\w-]{16,}|-----BEGIN [A-Z ]*PRIVATE KEY`)

func tooLarge(file string) error {
	return Faults{fmt.Sprintf("%s is over the limit of %d KiB", file, MaxFileBytes>>10)}
}

// ReadText returns an agents file as UTF-8, however an editor saved it.
func ReadText(file string, contents io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(plaintext.Decode(contents), MaxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(text) > MaxFileBytes {
		return "", tooLarge(file)
	}
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.ContainsRune(line, 0) {
			return "", Faults{fmt.Sprintf("%s:%d: this is not UTF-8 text, nor UTF-16 with a byte order mark", file, i+1)}
		}
	}
	return string(text), nil
}

// decode reads as much as it can, and leaves the faults of fields in found. Its error is for text that is not one YAML document.
func decode(found *findings, text string) (doc document, err error) {
	if len(text) > MaxFileBytes {
		return doc, tooLarge(found.file)
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(strings.NewReader(text)); ; {
		var next yaml.Node
		if err := documents.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return doc, syntaxFault(found.file, err)
		}
		if node := next.Content[0]; !isNull(node) {
			if root != nil {
				return doc, Faults{fmt.Sprintf("%s:%d: a second YAML document: put every agent under one `agents:`", found.file, next.Line)}
			}
			root = node
		}
	}
	found.lines, found.unread = map[string]int{}, map[string]bool{}
	d := decoder{room: maxExpandedBytes}
	if root != nil {
		d.value(place{findings: found, line: root.Line}, root, reflect.ValueOf(&doc).Elem())
	}
	if d.room < 0 {
		return doc, Faults{fmt.Sprintf("%s: with its aliases written out, it is over the limit of %d MiB", found.file, maxExpandedBytes>>20)}
	}
	if doc.Agents == nil && len(found.found) == 0 {
		place{findings: found}.at("agents").fault("is missing or empty; for no agents, write `agents: {}`")
	}
	return doc, nil
}

var syntaxLine = lazy.Regexp(`^yaml: (?:line (\d+): )?`)

func syntaxFault(file string, err error) error {
	text := credential().ReplaceAllString(err.Error(), "…")
	if match := syntaxLine().FindStringSubmatch(text); match != nil {
		text, file = text[len(match[0]):], strings.TrimSuffix(file+":"+match[1], ":")
	}
	return Faults{file + ": not valid YAML: " + text}
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// decoder fills structs by their tags. The library's own decoding quotes values in its errors, and names no field.
type decoder struct{ room int }

func (d *decoder) spend(node *yaml.Node) bool {
	d.room -= valueBytes + len(node.Value)
	return d.room >= 0
}

func (d *decoder) value(at place, node *yaml.Node, into reflect.Value) {
	if node = cmp.Or(node.Alias, node); !d.spend(node) || isNull(node) {
		return
	}
	at.lines[at.field] = at.line
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch kind := into.Kind(); {
	case node.Kind == yaml.SequenceNode && len(node.Content) > maxItems, len(node.Content) > 2*maxItems:
		at.refuse(fmt.Sprintf("is over the limit of %d entries", maxItems))
	case kind == reflect.Struct && node.Kind == yaml.MappingNode:
		d.fields(at, node, into)
	case kind == reflect.Map && node.Kind == yaml.MappingNode:
		into.Set(reflect.MakeMap(into.Type()))
		d.entries(at, node, map[string]bool{}, func(at place, name string, node *yaml.Node) {
			element := reflect.New(into.Type().Elem()).Elem()
			at.lines[at.field] = at.line
			d.value(at, node, element)
			into.SetMapIndex(reflect.ValueOf(name), element)
		})
	case kind == reflect.Slice && node.Kind == yaml.SequenceNode:
		into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
		for i, item := range node.Content {
			d.value(at.item(i).on(item), item, into.Index(i))
		}
	case kind == reflect.String && node.Kind == yaml.ScalarNode:
		if credential().MatchString(node.Value) {
			at.refuse("this looks like a credential, and " + byReference)
		} else if strings.ContainsRune(node.Value, 0) {
			at.refuse("cannot hold a NUL character")
		}
		into.SetString(node.Value)
	case node.Kind != yaml.ScalarNode, kind == reflect.Int64 && node.ShortTag() != "!!int", node.Decode(into.Addr().Interface()) != nil:
		at.refuse(takes(into.Type()))
	}
}

func (p place) on(node *yaml.Node) place {
	p.line = node.Line
	return p
}

// refuse records a fault that is the last word on its field.
func (p place) refuse(why string) {
	p.fault("%s", why)
	p.unread[p.field] = true
}

func takes(t reflect.Type) string {
	if t == reflect.TypeFor[reference]() {
		return byReference
	}
	return "takes " + map[reflect.Kind]string{
		reflect.Struct: "a mapping of fields", reflect.Map: "a mapping of names to values", reflect.Slice: "a list", reflect.String: "text",
		reflect.Bool: "true or false", reflect.Int64: "a whole number, with no quotes", reflect.Float64: "a number, with no quotes",
	}[t.Kind()]
}

func (d *decoder) fields(at place, node *yaml.Node, into reflect.Value) {
	fields := map[string]reflect.Value{}
	for field, value := range into.Fields() {
		fields[fieldName(field)] = value
	}
	_, namesSecret := fields["file"]
	d.entries(at, node, map[string]bool{}, func(inner place, name string, node *yaml.Node) {
		switch field, known := fields[name]; {
		case known:
			d.value(inner, node, field)
		case namesSecret && (name == "value" || isNull(node)): // {SECRET} is a field with no value.
			at.on(node).refuse(byReference)
		default:
			inner.fault("unknown field; the nearest is %s", nearest(name, slices.Sorted(maps.Keys(fields))))
		}
	})
}

func nearest(name string, known []string) string {
	name = strings.ToLower(name)
	distance := func(other string) int {
		if len(name) > 2 && (strings.Contains(other, name) || strings.Contains(name, other)) {
			return 1 // As budget is to daily_budget_usd, and api_key to key.
		}
		return 2 * levenshtein.ComputeDistance(name, other)
	}
	return slices.MinFunc(known, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}

// entries visits a mapping's own entries, then those that it merges in with << and does not override.
func (d *decoder) entries(at place, node *yaml.Node, taken map[string]bool, visit func(place, string, *yaml.Node)) {
	var merged []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		switch inner := at.at(key.Value).on(key); {
		case !d.spend(key):
			return
		case key.Kind != yaml.ScalarNode, len(key.Value) > maxFieldBytes:
			at.on(key).fault("a name must be text of at most %d bytes", maxFieldBytes)
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case lines[key.Value] != 0:
			inner.fault("is given twice; the first is on line %d", lines[key.Value])
		default:
			if lines[key.Value] = key.Line; !taken[key.Value] {
				taken[key.Value] = true
				visit(inner, key.Value, value)
			}
		}
	}
	for _, source := range merged {
		if mapping := cmp.Or(source.Alias, source); d.spend(mapping) && at.on(source).require(mapping.Kind == yaml.MappingNode, "<< takes a mapping") {
			d.entries(at, mapping, taken, visit)
		}
	}
}
