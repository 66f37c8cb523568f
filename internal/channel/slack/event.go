package slack

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"hubkeeper/internal/channel"
)

const (
	// namesTimeout leaves most of Slack's 3 s for storing the message.
	namesTimeout = time.Second
	// maxMentions bounds the requests that one message can cause. The rest are shown by id.
	maxMentions = 20
	slackbot    = "USLACKBOT"
)

// event has only the fields that are read, so that a change in any other cannot make a message unreadable.
type event struct {
	Type        string         `json:"type"`
	Subtype     string         `json:"subtype"`
	Chat        string         `json:"channel"`
	ChatType    string         `json:"channel_type"`
	User        string         `json:"user"`
	BotID       string         `json:"bot_id"`
	Edited      *struct{}      `json:"edited"`
	ID          string         `json:"ts"`
	Thread      string         `json:"thread_ts"`
	LatestReply string         `json:"latest_reply"`
	Text        string         `json:"text"`
	Files       []sharedFile   `json:"files"`
	Attachments []attachment   `json:"attachments"`
	Blocks      jsontext.Value `json:"blocks"`
}

type sharedFile struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	URL    string `json:"url_private"`
	Access string `json:"file_access"`
}

type attachment struct {
	Forwarded bool           `json:"is_share"`
	Author    string         `json:"author_name"`
	Text      string         `json:"text"`
	Files     []sharedFile   `json:"files"`
	Blocks    jsontext.Value `json:"blocks"`
}

// isNewMessage is false for an edit too, which Slack also sends as one more app_mention.
func (e event) isNewMessage(botID string) bool {
	return (e.Type == "message" || e.Type == "app_mention") &&
		slices.Contains([]string{"", "file_share", "thread_broadcast", "me_message"}, e.Subtype) &&
		e.Edited == nil && e.BotID == "" && !slices.Contains([]string{"", botID, slackbot}, e.User) &&
		e.Chat != "" && e.ID != ""
}

// isDirect goes by the id for an app_mention or a message from history, which do not say what kind of chat they are from.
func (e event) isDirect() bool {
	return e.ChatType == "im" || e.ChatType == "" && strings.HasPrefix(e.Chat, "D")
}

func (a *Adapter) incoming(ctx context.Context, e event, botID string) channel.Incoming {
	ctx, cancel := context.WithTimeout(ctx, namesTimeout)
	defer cancel()
	message := channel.Incoming{
		ID:         e.ID,
		From:       channel.Address{Chat: e.Chat},
		Direct:     e.isDirect(),
		SenderID:   e.User,
		SenderName: cmp.Or(a.personName(ctx, e.User), e.User),
	}
	if e.Thread != e.ID {
		message.From.Thread = e.Thread
	}
	message.ReplyTo = message.From
	if !message.Direct {
		message.ReplyTo.Thread = cmp.Or(e.Thread, e.ID)
		message.ChatName = a.chatName(ctx, e.Chat)
	}
	text, mentioned := withoutMention(e.Text, botID)
	message.Addresses = mentioned || e.Type == "app_mention"
	name, files := a.mentionNamer(ctx), slices.Clone(e.Files)
	texts := []string{plainText(text, name), tables(e.Blocks, name)}
	for _, attached := range e.Attachments {
		texts = append(texts, attached.plain(name))
		if attached.Forwarded {
			files = append(files, attached.Files...)
		}
	}
	message.Text = strings.TrimSpace(strings.Join(texts, ""))
	for _, file := range files {
		message.Files = append(message.Files, a.incomingFile(file))
	}
	return message
}

// plain is what came along with a message and is not in its text: a forwarded message, or a pasted table. A link's preview is neither.
func (a attachment) plain(name namer) string {
	pasted := tables(a.Blocks, name)
	if !a.Forwarded {
		return pasted
	}
	return "\n\nForwarded from " + cmp.Or(a.Author, "someone") + ":" + strings.ReplaceAll("\n"+plainText(a.Text, name)+pasted, "\n", "\n> ")
}

func (a *Adapter) mentionNamer(ctx context.Context) namer {
	named := 0
	return func(sign, id string) string {
		if named++; named > maxMentions {
			return ""
		}
		if sign == "#" {
			return a.chatName(ctx, id)
		}
		return a.personName(ctx, id)
	}
}
