package hubtest

import (
	"maps"
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/channel/channeltest"
	"hubkeeper/internal/channel/slack/slacktest"
	"hubkeeper/internal/channel/telegram/telegramtest"
	"hubkeeper/internal/channel/webhook/webhooktest"
	"hubkeeper/internal/store"
)

// Channel is a stand-in for a service. For a chat, its Receiver is a channeltest.Service.
type Channel struct {
	Name channel.Name
	channeltest.Receiver
}

// Channels are those that the whole-product tests and the benchmark run on.
var Channels = []channel.Name{channel.Slack, channel.Telegram, channel.Webhook}

// NewChannel starts a stand-in. Call it before the hub is made, so that it is the last to stop.
func NewChannel(t testing.TB, name channel.Name) Channel {
	switch name {
	case channel.Slack:
		return Channel{name, slacktest.New(t)}
	case channel.Telegram:
		return Channel{name, telegramtest.New(t)}
	default:
		return Channel{name, webhooktest.New(t)}
	}
}

// Line is a way from a channel to one conversation and back.
type Line struct {
	// Chat is where the stand-in's Record has the replies.
	Conversation, Chat string
	// Say returns once the message is the service's to deliver or, for a webhook, is accepted. Again has it delivered
	// once more. One goroutine at a time may use them.
	Say   func(text string)
	Again func()
}

// Lines returns a line for each kind of place, from a sender who is heard. The hub must be serving.
func (h *Hub) Lines(c Channel, kinds ...channeltest.Place) (lines []Line) {
	h.t.Helper()
	service, isChat := c.Receiver.(channeltest.Service)
	if isChat {
		service.Say(channeltest.Said{At: c.Open(channeltest.Direct), Person: 1, Name: "Tester", Text: "let me in"})
		h.OK("allow", h.Stranger().Sender)
	}
	for _, kind := range kinds {
		if isChat {
			lines = append(lines, h.chatLine(c.Name, service, kind))
		} else {
			lines = append(lines, h.webhookLine(c.Open(kind).Chat))
		}
	}
	return lines
}

// Stranger waits for a sender to ask to be heard.
func (h *Hub) Stranger() (asking store.ChatSender) {
	h.t.Helper()
	Eventually(h.t, "a stranger's request", func() bool {
		senders, err := h.API.Senders(h.t.Context())
		require.NoError(h.t, err)
		for _, asking = range senders {
			if asking.AllowedAt == nil {
				return true
			}
		}
		return false
	})
	return asking
}

func (h *Hub) chatLine(name channel.Name, service channeltest.Service, kind channeltest.Place) Line {
	at := service.Open(kind)
	route := store.ChatRoute{Place: string(store.ToChannel(name, at)), Conversation: string(name) + at.Chat}
	_, err := h.API.SetRoute(h.t.Context(), route)
	require.NoError(h.t, err)
	var id string
	return Line{
		Conversation: route.Conversation, Chat: at.Chat,
		Say: func(text string) {
			id = service.Say(channeltest.Said{At: at, Person: 1, Name: "Tester", Mention: kind != channeltest.Direct, Text: text})
		},
		Again: func() { service.Redeliver(at, id) },
	}
}

func (h *Hub) webhookLine(conversation string) Line {
	h.Reply(conversation, "A webhook needs a conversation that exists.")
	listen := h.Env["HUBKEEPER_LISTEN"]
	var id, body string
	post := func() {
		Eventually(h.t, "a webhook to be accepted", func() bool {
			return webhooktest.Post(h.t, listen, conversation, id, body) == http.StatusOK
		})
	}
	return Line{
		Conversation: conversation, Chat: conversation, Again: post,
		Say: func(text string) {
			id, body = uuid.NewString(), text
			post()
		},
	}
}

// Twin prepares another host of the same installation.
func (h *Hub) Twin(hostID string) *Hub {
	twin := New(h.t, nil, "DATABASE_URL=")
	own := maps.Clone(twin.Env)
	maps.Copy(twin.Env, h.Env)
	twin.Env["HUBKEEPER_HOST_ID"], twin.Env["HUBKEEPER_LISTEN"], twin.Env["HUBKEEPER_RUN_DIR"] = hostID, own["HUBKEEPER_LISTEN"], own["HUBKEEPER_RUN_DIR"]
	return twin
}
