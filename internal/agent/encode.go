package agent

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"hubkeeper/internal/lazy"
)

// needsQuotes matches text that the library would write as a block, and not read back the same.
var needsQuotes = lazy.Regexp(`^\s|[\x{85}\x{2028}\x{2029}\x{feff}]`)

func fieldName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

func encode(value any) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(nodeOf(reflect.ValueOf(value))); err != nil {
		return "", err
	}
	err := encoder.Close()
	return text.String(), err
}

// encodeField returns nothing for a field that is unset.
func (s spec) encodeField(field reflect.StructField) (string, error) {
	value := reflect.ValueOf(s).FieldByIndex(field.Index)
	if value.IsZero() {
		return "", nil
	}
	return encode(map[string]any{fieldName(field): value.Interface()})
}

// nodeOf leaves out unset fields. It exists to choose how each text is quoted.
func nodeOf(value reflect.Value) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		return nodeOf(value.Elem())
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if !inner.IsZero() {
				node.Content = append(node.Content, textNode(fieldName(field)), nodeOf(inner))
			}
		}
	case reflect.Map:
		for _, key := range slices.SortedFunc(slices.Values(value.MapKeys()), func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) }) {
			node.Content = append(node.Content, nodeOf(key), nodeOf(value.MapIndex(key)))
		}
	case reflect.Slice:
		node.Kind = yaml.SequenceNode
		for _, item := range value.Seq2() {
			node.Content = append(node.Content, nodeOf(item))
		}
	case reflect.String:
		return textNode(value.String())
	default:
		node.Kind, node.Value = yaml.ScalarNode, fmt.Sprint(value)
	}
	return node
}

func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if needsQuotes().MatchString(text) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
