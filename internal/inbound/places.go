package inbound

import (
	"errors"
	"fmt"
	"strings"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/lazy"
	"hubkeeper/internal/store"
)

// An id is shown in commands that an operator pastes, so it holds nothing that a shell reads.
var idPattern = lazy.Regexp(`^[A-Za-z0-9._-]{1,100}$`)

func isAddress(a channel.Address) bool {
	return idPattern().MatchString(a.Chat) && (a.Thread == "" || idPattern().MatchString(a.Thread))
}

func isChannel(name string) bool {
	return channel.Name(name) == channel.Slack || channel.Name(name) == channel.Telegram
}

func isChat(text string) bool {
	name, rest, _ := strings.Cut(text, ":")
	address := channel.ParseAddress(rest)
	return isChannel(name) && isAddress(address) && address.String() == rest
}

// CheckSender says why text is not CHANNEL:ID.
func CheckSender(text string) error {
	if name, id, _ := strings.Cut(text, ":"); isChannel(name) && idPattern().MatchString(id) {
		return nil
	}
	return fmt.Errorf("bad sender %.80q: use telegram:ID or slack:ID, with the id that `hubkeeper allow ls` shows, not a name", text)
}

// CheckDefault says why text cannot be a default destination. The empty one is none.
func CheckDefault(text store.Destination) error {
	if text == "" || text == store.ToWebhook || isChat(string(text)) {
		return nil
	}
	return fmt.Errorf("bad destination %.80q: use CHANNEL:CHAT or CHANNEL:CHAT/THREAD, where CHANNEL is telegram or slack, or %s", text, store.ToWebhook)
}

// CheckRoute says what is wrong with a route.
func CheckRoute(r store.ChatRoute) error {
	switch {
	case !isChannel(r.Place) && !isChat(r.Place):
		return fmt.Errorf("bad place %.80q: use CHANNEL, CHANNEL:CHAT or CHANNEL:CHAT/THREAD, where CHANNEL is telegram or slack", r.Place)
	case (r.Conversation == "") == (r.Each == ""):
		return errors.New("a route takes either a conversation, or each: chat or thread")
	case r.Conversation != "":
		return store.CheckName(r.Conversation)
	case r.Each != store.EachChat && r.Each != store.EachThread:
		return fmt.Errorf("each takes chat or thread, not %.80q", r.Each)
	case r.Each == store.EachChat && strings.Contains(r.Place, "/"):
		return fmt.Errorf("%s is a thread, so each takes only thread", r.Place)
	}
	return nil
}
