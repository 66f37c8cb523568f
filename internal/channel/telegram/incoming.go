package telegram

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-telegram/bot/models"

	"hubkeeper/internal/channel"
)

// hear returns people's messages among updates, in order. The items of an album make one.
func (a *Adapter) hear(updates []update, me *models.User) (heard []channel.Incoming) {
	albums := map[[3]string]int{}
	for _, u := range updates {
		incoming, ok := a.incoming(u.Message, me)
		if !ok {
			continue
		}
		album := [3]string{incoming.From.Chat, incoming.SenderID, u.Message.Album}
		if at, begun := albums[album]; begun && u.Message.Album != "" {
			first := &heard[at]
			first.Text = joinLines(first.Text, incoming.Text)
			first.Files = append(first.Files, incoming.Files...)
			first.Addresses = first.Addresses || incoming.Addresses
			continue
		}
		albums[album] = len(heard)
		heard = append(heard, incoming)
	}
	return heard
}

func (a *Adapter) incoming(m *message, me *models.User) (channel.Incoming, bool) {
	// With a SenderChat, it is from an anonymous admin or a channel: From is then a stand-in that many people share.
	if m == nil || m.From == nil || m.From.ID == 0 || m.From.IsBot || m.SenderChat != nil || m.Chat.ID == 0 {
		return channel.Incoming{}, false
	}
	at := channel.Address{Chat: strconv.FormatInt(m.Chat.ID, 10)}
	if m.InTopic { // Any chain of replies has a thread id too.
		at.Thread = strconv.FormatInt(m.Thread, 10)
	}
	text, mentioned := readText(m.Text+m.Caption, append(m.Entities, m.CaptionEntities...), me)
	id := strconv.FormatInt(m.ID, 10)
	var files []file
	if m.Rich != nil {
		rich := richReader{me: me, messageID: id}
		text = joinLines(text, rich.block(*m.Rich))
		mentioned, files = mentioned || rich.mentioned, rich.files
	}
	if attached, ok := m.attachment(id); ok {
		files = append(files, attached)
	}
	name := cmp.Or(fullName(m.From.FirstName, m.From.LastName), m.From.Username)
	incoming := channel.Incoming{
		ID: id, From: at, ReplyTo: at,
		Direct: m.Chat.Type == models.ChatTypePrivate, Addresses: mentioned || m.answers(me),
		SenderID: strconv.FormatInt(m.From.ID, 10), SenderName: name, ChatName: m.Chat.Title,
		Text: joinLines(m.describe(), text),
	}
	for _, attached := range files {
		incoming.Files = append(incoming.Files, a.incomingFile(attached))
	}
	if files == nil && incoming.Text == "" && mentioned {
		incoming.Text = "[a mention, with no text]"
	}
	if m.Forwarded != nil && incoming.Text != "" {
		incoming.Text = joinLines("[forwarded]", incoming.Text)
	}
	return incoming, incoming.Text != "" || incoming.Files != nil
}

// answers leaves out the message that opened a topic, to which all others in it count as replies.
func (m *message) answers(me *models.User) bool {
	return m.RepliesTo != nil && m.RepliesTo.From != nil && m.RepliesTo.From.ID == me.ID && m.RepliesTo.OpensTopic == nil
}

// readText takes the mentions of the bot out of text, and spells out the links that hide behind words.
func readText(text string, entities []models.MessageEntity, me *models.User) (plain string, mentioned bool) {
	units, done := utf16.Encode([]rune(text)), 0 // Entities count in UTF-16, and come in order.
	between := func(from, to int) string { return string(utf16.Decode(units[from:to])) }
	var read strings.Builder
	for _, entity := range entities {
		if entity.Offset < done || entity.Length < 0 || entity.Length > len(units)-entity.Offset {
			continue
		}
		end := entity.Offset + entity.Length
		words, mentions := withoutMention(between(entity.Offset, end), entity.Type, cmp.Or(entity.User, new(models.User)).ID, me)
		switch {
		case mentions:
			mentioned = true
		case entity.Type == models.MessageEntityTypeTextLink:
			words += " (" + entity.URL + ")"
		default:
			continue
		}
		if words == "" && end < len(units) && units[end] == ' ' {
			end++
		}
		read.WriteString(between(done, entity.Offset) + words)
		done = end
	}
	return strings.TrimSpace(read.String() + between(done, len(units))), mentioned
}

// withoutMention returns what is left of marked words, and whether they mention the bot. Only a text_mention has a userID.
func withoutMention(words string, kind models.MessageEntityType, userID int64, me *models.User) (rest string, mentions bool) {
	before, handle, _ := strings.Cut(words, "@")
	switch {
	case (kind == models.MessageEntityTypeMention || kind == models.MessageEntityTypeBotCommand) && strings.EqualFold(handle, me.Username):
		return before, true
	case kind == models.MessageEntityTypeTextMention && userID == me.ID:
		return "", true
	default:
		return words, false
	}
}

func joinLines(first, second string) string { return strings.TrimSpace(first + "\n" + second) }
