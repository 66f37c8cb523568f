package inbound

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/envelope"
	"hubkeeper/internal/lazy"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
)

const (
	maxNameBytes = 80
	// stemBytes leaves room for a suffix in a conversation's name.
	stemBytes = 55
)

// inertName is a person's or a chat's own choice of name, as one short line with no control codes.
func inertName(name string) string { return plaintext.Line(plaintext.Cut(name, maxNameBytes)) }

// unbracket keeps a name from looking like the end of a heading, or the start of one.
var unbracket = strings.NewReplacer("[", "(", "]", ")")

// prompt fences the text, so that it cannot pass for a second sender's.
func prompt(m channel.Incoming, arrival store.Arrival) string {
	where := "the direct chat " + string(arrival.From)
	if !m.Direct {
		where = "the group chat " + named(string(arrival.From), m.ChatName)
	}
	return envelope.Wrap(fmt.Sprintf("from %s, in %s. The operator has approved this sender. Their own request follows, and your reply goes to that chat",
		named(arrival.Sender, m.SenderName), where), m.Text)
}

func named(id, name string) string {
	if name == "" {
		return id
	}
	return fmt.Sprintf("%s, self-named %q", id, unbracket.Replace(name))
}

var notInNames = lazy.Regexp(`[^A-Za-z0-9._-]`)

// conversationName depends only on the place, the agent and how many names were taken.
func conversationName(a store.Admission, taken int) string {
	if a.Route.Conversation != "" {
		return a.Route.Conversation
	}
	name := notInNames().ReplaceAllString(string(a.Place), "-")
	if a.Route.Agent != "default" {
		name += "." + a.Route.Agent
	}
	if taken == 0 && store.CheckName(name) == nil {
		return name
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %s %d", a.Place, a.Route.Agent, taken))
	return fmt.Sprintf("%.*s-%x", stemBytes, name, digest[:4])
}
