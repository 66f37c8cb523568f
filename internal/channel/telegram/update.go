package telegram

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-telegram/bot/models"
)

// update has a Message only for a new one: edits, channel posts and all else come in other fields.
type update struct {
	ID      int64    `json:"update_id"`
	Message *message `json:"message"`
}

// message is the little that we read of one. With the library's type, a nested value that it cannot decode would cost
// a person's whole message.
type message struct {
	ID         int64        `json:"message_id"`
	From       *models.User `json:"from"`
	SenderChat *models.Chat `json:"sender_chat"`
	Chat       models.Chat  `json:"chat"`
	Thread     int64        `json:"message_thread_id"`
	InTopic    bool         `json:"is_topic_message"`
	Album      string       `json:"media_group_id"`
	RepliesTo  *message     `json:"reply_to_message"`

	Text            string                 `json:"text"`
	Entities        []models.MessageEntity `json:"entities"`
	Caption         string                 `json:"caption"`
	CaptionEntities []models.MessageEntity `json:"caption_entities"`

	// Rich comes in place of a text.
	Rich *richBlock `json:"rich_message"`
	media

	// A group that becomes a supergroup gets a service message under each of its ids.
	MovedTo   int64 `json:"migrate_to_chat_id"`
	MovedFrom int64 `json:"migrate_from_chat_id"`

	Sticker  *struct{ Emoji string }    `json:"sticker"`
	Poll     *struct{ Question string } `json:"poll"`
	Contact  *models.Contact            `json:"contact"`
	Dice     *models.Dice               `json:"dice"`
	Location *models.Location           `json:"location"`
	Venue    *models.Venue              `json:"venue"`

	// Of these, it only matters whether they are there.
	Forwarded  json.RawMessage `json:"forward_origin"`
	OpensTopic json.RawMessage `json:"forum_topic_created"`
	Checklist  json.RawMessage `json:"checklist"`
	Story      json.RawMessage `json:"story"`
}

// media holds the file of a message, or of a rich message's block.
type media struct {
	Photo     []file `json:"photo"`
	Animation *file  `json:"animation"`
	Audio     *file  `json:"audio"`
	Document  *file  `json:"document"`
	Video     *file  `json:"video"`
	VideoNote *file  `json:"video_note"`
	Voice     *file  `json:"voice"`
	VoiceNote *file  `json:"voice_note"`
}

type file struct {
	ID    string `json:"file_id"`
	Name  string `json:"file_name"`
	Bytes int64  `json:"file_size"`
}

// attachment returns the file. One with no name gets one that is made from id.
func (m *media) attachment(id string) (file, bool) {
	var photo *file
	if len(m.Photo) > 0 {
		photo = &m.Photo[len(m.Photo)-1] // Its sizes ascend.
	}
	for _, kind := range []struct {
		file *file
		name string
	}{
		{photo, "photo-%s.jpg"}, {m.Animation, "animation-%s.mp4"}, {m.Audio, "audio-%s.mp3"}, {m.Video, "video-%s.mp4"},
		{m.VideoNote, "video-%s.mp4"}, {cmp.Or(m.Voice, m.VoiceNote), "voice-%s.ogg"}, {m.Document, "file-%s"},
	} {
		if kind.file != nil {
			return file{kind.file.ID, cmp.Or(kind.file.Name, fmt.Sprintf(kind.name, id)), kind.file.Bytes}, true
		}
	}
	return file{}, false
}

// describe puts into words what is neither text nor a file. It is empty for a service message.
func (m *message) describe() string {
	var words string
	switch {
	case m.Sticker != nil:
		words = "sticker " + m.Sticker.Emoji
	case m.Venue != nil:
		words = fmt.Sprintf("place: %s, %s", m.Venue.Title, m.Venue.Address)
	case m.Location != nil:
		words = fmt.Sprintf("location: %g, %g", m.Location.Latitude, m.Location.Longitude)
	case m.Contact != nil:
		words = fmt.Sprintf("contact: %s, %s", fullName(m.Contact.FirstName, m.Contact.LastName), m.Contact.PhoneNumber)
	case m.Poll != nil:
		words = "poll: " + m.Poll.Question
	case m.Dice != nil:
		words = fmt.Sprintf("dice %s: %d", m.Dice.Emoji, m.Dice.Value)
	case m.Checklist != nil, m.Story != nil:
		words = "a checklist or story, which cannot be shown here"
	default:
		return ""
	}
	return "[" + strings.TrimSpace(words) + "]"
}

// move returns the old and the new id of a group, if m says that it has become a supergroup.
func (m *message) move() (from, to string, moved bool) {
	if m == nil || m.MovedFrom == 0 && m.MovedTo == 0 || m.Chat.ID == 0 {
		return "", "", false
	}
	return strconv.FormatInt(cmp.Or(m.MovedFrom, m.Chat.ID), 10), strconv.FormatInt(cmp.Or(m.MovedTo, m.Chat.ID), 10), true
}

func fullName(first, last string) string { return strings.TrimSpace(first + " " + last) }
