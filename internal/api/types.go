package api

import (
	"time"

	"hubkeeper/internal/runstate"
	"hubkeeper/internal/store"
)

// These types are the API's JSON, and what commands print for --json. Fields may be added, and none is removed.

// Problem is the body of every error.
type Problem struct {
	Error string `json:"error"`
}

// Health is the body of a passed probe.
type Health struct {
	Status string `json:"status"`
}

// NewMessage is what a sender posts.
type NewMessage struct {
	Text string `json:"text"`
	// Agent is for a new conversation. One that exists must have it already.
	Agent string `json:"agent,omitzero"`
	// Steer lets the message join a running turn, in place of waiting for its end.
	Steer bool `json:"steer,omitzero"`
}

// Message is an accepted message and, in time, its ending.
type Message struct {
	ID           string       `json:"id"`
	Conversation string       `json:"conversation"`
	Seq          int64        `json:"seq"`
	Status       store.Status `json:"status"`
	Source       store.Source `json:"source"`
	// Sender names the schedule or the conversation that it came from.
	Sender string `json:"sender"`
	// Turn is empty while it is queued, and the same for messages that are answered together.
	Turn string `json:"turn"`
	// Text is set only in lists.
	Text   string `json:"text,omitempty"`
	Reply  string `json:"reply"`
	Error  string `json:"error"`
	Notice string `json:"notice"`
	Files  []File `json:"files"`
	// Posts are what the agent has sent during the turn, oldest first.
	Posts     []Post    `json:"posts"`
	CreatedAt time.Time `json:"created_at"`
}

// Summary is a conversation as lists show it.
type Summary struct {
	Name     string      `json:"name"`
	Agent    string      `json:"agent"`
	State    store.State `json:"state"`
	Host     string      `json:"host"`
	Title    string      `json:"title"`
	Tag      string      `json:"tag"`
	KeepWarm bool        `json:"keep_warm"`
	Session  Session     `json:"session"`
	ActiveAt time.Time   `json:"active_at"`
}

// Conversation is all that there is to show of one.
type Conversation struct {
	Summary
	// Folder holds its files. A side conversation uses the Workspace of another.
	Folder    string    `json:"folder"`
	Workspace string    `json:"workspace"`
	Archives  []Archive `json:"archives"`
	// Runs are the latest, newest first.
	Runs []Run `json:"runs"`
}

// Session is the current generation. Provider and Transcript are empty while it has no file.
type Session struct {
	ID         string `json:"id"`
	Generation int    `json:"generation"`
	// Provider wrote it. After a move, that is not the agent's until the next turn.
	Provider   string `json:"provider"`
	Transcript string `json:"transcript"`
	Bytes      int64  `json:"bytes"`
}

// Run is one container's life.
type Run struct {
	ID         string          `json:"id"`
	Host       string          `json:"host"`
	StartedAt  time.Time       `json:"started_at"`
	EndedAt    *time.Time      `json:"ended_at"`
	StopReason runstate.Reason `json:"stop_reason"`
	StopDetail string          `json:"stop_detail"`
}

// NameChange sets the names that it has. An empty title or tag clears.
type NameChange struct {
	Title *string `json:"title,omitzero"`
	Tag   *string `json:"tag,omitzero"`
	Agent *string `json:"agent,omitzero"`
}

// Page is part of a list. Next is the cursor for the rest, or empty at the end.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next"`
}
