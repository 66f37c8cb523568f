// Package channel is the seam between the supervisor and a service through which people reach a hub.
// An adapter speaks one service's protocol and classifies its failures. Order, retries, who is heard and where a
// message goes are decided once, outside it.
package channel

import (
	"context"
	"io"
	"strings"
	"time"
)

// Name is a channel's, and the scheme of its destinations.
type Name string

// The channels.
const (
	Slack    Name = "slack"
	Telegram Name = "telegram"
	Webhook  Name = "webhook"
)

// Address is a place in a service, by the service's own ids. Neither part holds '/' or white space.
type Address struct {
	Chat string
	// Thread is a thread or a topic of Chat, or empty.
	Thread string
}

// String is CHAT or CHAT/THREAD. After a channel's name and a colon, it is a destination.
func (a Address) String() string { return strings.TrimSuffix(a.Chat+"/"+a.Thread, "/") }

// ParseAddress undoes String.
func ParseAddress(text string) Address {
	chat, thread, _ := strings.Cut(text, "/")
	return Address{chat, thread}
}

// Sender is the outbound half of an adapter. No error of an adapter's holds a token.
type Sender interface {
	Name() Name
	// Split cuts markdown into parts that each fit one Send, also as plain text. The same text always gives the same parts.
	Split(markdown string) []string
	// Send makes one try, with no retry of its own. It is safe for concurrent use. Its error is a *Failure; any other
	// counts as OutcomeUnknown.
	Send(ctx context.Context, to Address, message Outgoing) error
}

// Outgoing is one part of a post's text or, with File, its file.
type Outgoing struct {
	// ID is the same on every try.
	ID string
	// Conversation said it. Kind is that of the post, and Answers are the ids of the messages that its turn took.
	Conversation, Kind string
	Answers            []string
	CreatedAt          time.Time
	// Text is markdown. Plain asks for it to be sent as it stands, with no formatting.
	Text  string
	Plain bool
	File  *OutgoingFile
}

// OutgoingFile is a file that an agent sent. PostID is what the API serves it under.
type OutgoingFile struct {
	Name, PostID string
	Bytes        int64
	Content      io.Reader
}

// Chat is an adapter that also listens.
type Chat interface {
	Sender
	// Account tells one bot from another, and is no secret. One host at a time listens for an account.
	Account() string
	// Check asks the service whether it takes the tokens, without disturbing a listener. It returns the bot's name.
	Check(ctx context.Context) (bot string, err error)
	// Listen passes messages to inbox, one at a time for each chat and in order, until ctx ends or the connection fails.
	// The caller then waits, as a *Failure says, and calls it again.
	Listen(ctx context.Context, inbox Inbox) error
	// ShowWorking shows, until ctx ends, that the agent is at work on a message. It returns once the sign is taken down.
	ShowWorking(ctx context.Context, at Address, messageID string)
}

// Inbox is where a listener puts what it hears.
type Inbox interface {
	// Accept returns nil once the message is stored, or turned away for good. Only then may the service be told that
	// it arrived. A repeat is harmless.
	Accept(ctx context.Context, message Incoming) error
	// Moved says that a chat goes on under another id. It is stored as a message is, in that chat's order.
	Moved(ctx context.Context, from, to string) error
	// Alive reports a good poll, or a sign of life on a socket. A healthy listener calls it at least once a minute.
	Alive()
	Bookmarks
}

// Bookmarks are for an adapter whose service does not keep messages on offer, so that it must read what it missed.
// They are the account's, and outlive a process and a host.
type Bookmarks interface {
	// Bookmark returns the zero one on the first call for an account, which makes that moment its Since.
	Bookmark(ctx context.Context) (Bookmark, error)
	// MarkHeard records that all that was said before upTo has been accepted, or reported as a gap.
	MarkHeard(ctx context.Context, upTo time.Time) error
	// ReportGap tells the operator that messages may have been missed, and why.
	ReportGap(ctx context.Context, why string) error
}

// Bookmark says where reading a service's history is to begin.
type Bookmark struct {
	// Nothing from before Since may be replayed.
	Since, HeardUpTo time.Time
	// Threads have a route, or brought a message in the ThreadMemory before HeardUpTo.
	Threads []Address
}

// ThreadMemory is how long a thread counts as one in use.
const ThreadMemory = 7 * 24 * time.Hour

// Incoming is a person's new message. Edits, and messages of bots, are not passed on.
type Incoming struct {
	// ID is the service's own, unique within the chat, and the same for every event that brings this message.
	ID string
	// From is where it was said, and ReplyTo where its answer belongs: on some services, a thread that the answer opens.
	From, ReplyTo Address
	// Direct means a chat of the sender and the bot alone. In any other, only a message that Addresses the bot is heard.
	Direct, Addresses bool
	// SenderID is stable. The names are the sender's own choice, and can be anything.
	SenderID, SenderName, ChatName string
	// Text is plain, without the mention of the bot. For a sticker or the like, it describes that.
	Text  string
	Files []IncomingFile
	// ReplayOf is when it was said, if it was read from history. It is then heard only if its sender was approved by then.
	ReplayOf time.Time
}

// IncomingFile is fetched only for a sender who is heard.
type IncomingFile struct {
	Name string
	// Bytes is zero if the service does not say.
	Bytes int64
	// Open's error is a *Failure.
	Open func(ctx context.Context) (io.ReadCloser, error)
}
