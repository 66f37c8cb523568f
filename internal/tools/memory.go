package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
	"hubkeeper/rotate"
)

const maxTitleBytes = 200

func memoryTools() []tool {
	return []tool{
		define("pin_note", fmt.Sprintf("Pin a note that opens every later session. At most %d, of %d bytes each.", store.MaxPins, store.MaxPinBytes), pinNote),
		define("unpin_note", "Remove a pinned note.", unpinNote),
		define("list_notes", "Show the pinned notes as they are now.", listNotes),
		define("set_title", "Title this conversation. A person's title wins.", setTitle),
		define("search_history", "Search every session of this conversation, newest first.", searchHistory),
		define("read_history", "Read a session of this conversation, a page at a time.", readHistory),
	}
}

type pinArguments struct {
	Label string `json:"label" jsonschema:"a-z, 0-9, - and _. Reuse one to replace its note"`
	Text  string `json:"text"`
}

func pinNote(ctx context.Context, c call, a pinArguments) (string, error) {
	return "Pinned.", c.Store.SetPin(ctx, c.Lease.ID, store.ByAgent(c.Lease), store.Pin(a))
}

type unpinArguments struct {
	Label string `json:"label"`
}

func unpinNote(ctx context.Context, c call, a unpinArguments) (string, error) {
	return "Unpinned.", c.Store.Unpin(ctx, c.Lease.ID, store.ByAgent(c.Lease), a.Label)
}

func listNotes(ctx context.Context, c call, _ struct{}) (string, error) {
	pins, err := c.Store.Pins(ctx, c.Lease.ID)
	return cmp.Or(rotate.PinnedNotes(pins), "Nothing is pinned."), err
}

type titleArguments struct {
	Title string `json:"title"`
}

func setTitle(ctx context.Context, c call, a titleArguments) (string, error) {
	title := plaintext.Line(a.Title)
	if title == "" || len(title) > maxTitleBytes {
		return "", fmt.Errorf("give a title of 1 to %d bytes", maxTitleBytes)
	}
	shown, err := c.Store.SetAgentTitle(ctx, c.Lease, title)
	if err == nil && !shown {
		return "", errors.New("a person has titled this conversation, and that title stays")
	}
	return "The title is set.", err
}
