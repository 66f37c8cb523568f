package slack

import (
	"cmp"
	"strings"
)

// namer names a person (sign "@") or a channel ("#"), or returns "".
type namer func(sign, id string) string

// escape leaves no sign with which Slack starts a link or a mention.
func escape(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;")
}

func unescape(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(text, "&lt;", "<"), "&gt;", ">"), "&amp;", "&")
}

// eachElement calls visit with every <element> of Slack's text, and the text before it. It returns what is left.
func eachElement(text string, visit func(before, element string)) (rest string) {
	for {
		before, opened, _ := strings.Cut(text, "<")
		element, after, closed := strings.Cut(opened, ">")
		if !closed {
			return text
		}
		visit(before, element)
		text = after
	}
}

func withoutMention(text, botID string) (_ string, mentioned bool) {
	var kept strings.Builder
	rest := eachElement(text, func(before, element string) {
		if target, _, _ := strings.Cut(element, "|"); target == "@"+botID {
			mentioned = true
			kept.WriteString(strings.TrimSuffix(before, " "))
		} else {
			kept.WriteString(before + "<" + element + ">")
		}
	})
	return kept.String() + rest, mentioned
}

// plainText undoes Slack's escapes, links and mentions.
func plainText(text string, name namer) string {
	var plain strings.Builder
	rest := eachElement(text, func(before, element string) {
		plain.WriteString(unescape(before) + plainElement(element, name))
	})
	return plain.String() + unescape(rest)
}

func plainElement(element string, name namer) string {
	target, label, _ := strings.Cut(unescape(element), "|")
	if target == "" {
		return label
	}
	switch sign, id := target[:1], target[1:]; {
	case sign == "!": // @here, a group or a date.
		return cmp.Or(label, "@"+id)
	case (sign == "@" || sign == "#") && label != "":
		return sign + label
	case sign == "@" || sign == "#":
		return sign + cmp.Or(name(sign, id), id)
	default:
		return plainLink(target, label)
	}
}

func plainLink(target, label string) string {
	switch {
	case label == "":
		return target
	case target == label || target == "http://"+label || target == "mailto:"+label || target == "tel:"+label:
		return label // Slack made the link out of what was typed.
	default:
		return label + " (" + target + ")"
	}
}
