package claude

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"hubkeeper/internal/agentfs"
	"hubkeeper/provider"
	"hubkeeper/provider/internal/jsonl"
	"hubkeeper/provider/internal/sessionfile"
)

// acknowledgement answers a hand-off. Without one the CLI would add "No response requested."
const acknowledgement = "Understood. I will carry on from here."

// seedRecord holds what the CLI needs of a message to resume from it, and the mark of handOffField.
type seedRecord struct {
	Type       string      `json:"type"`
	UUID       string      `json:"uuid"`
	ParentUUID *string     `json:"parentUuid"`
	SessionID  string      `json:"sessionId"`
	Timestamp  string      `json:"timestamp"`
	HandOff    bool        `json:"hubkeeperHandOff"`
	Message    seedMessage `json:"message"`
}

type seedMessage struct {
	Role    string `json:"role"`
	Content any    `json:"content"`
}

// Seed implements provider.Maintenance. The session's id is seed.ID.
func (Provider) Seed(_ context.Context, site provider.Site, seed provider.Seed) (string, error) {
	if err := checkUnused(site.Home, seed.ID); err != nil {
		return "", err
	}
	var data []byte
	var parent *string
	for i, message := range []seedMessage{
		{Role: "user", Content: seed.HandOff},
		{Role: "assistant", Content: []map[string]string{{"type": "text", "text": acknowledgement}}},
	} {
		id := uuid.NewString()
		at := seed.Time.Add(time.Duration(i) * time.Millisecond).UTC().Format("2006-01-02T15:04:05.000Z")
		line, err := json.Marshal(seedRecord{
			Type: message.Role, UUID: id, ParentUUID: parent, SessionID: seed.ID, Timestamp: at, HandOff: true, Message: message,
		}, jsonl.Lenient)
		if err != nil {
			return "", err
		}
		data, parent = append(append(data, line...), '\n'), &id
	}
	for _, name := range formatted(seed.Names) {
		if name.value != "" {
			data = name.appendRecord(data, seed.ID)
		}
	}
	if err := publishBytes(site.Home, sessionPath(workspaceKey, seed.ID), data); err != nil {
		return "", err
	}
	return seed.ID, nil
}

// Unseed implements provider.Maintenance.
func (Provider) Unseed(_ context.Context, site provider.Site, seedID string) error {
	if err := sessionfile.CheckID(seedID); err != nil {
		return err
	}
	name := sessionPath(workspaceKey, seedID)
	if err := site.Home.RemoveAll(name); sessionfile.IsHostFault(err) {
		return err
	}
	if err := site.Home.RemovePartials(path.Dir(name)); sessionfile.IsHostFault(err) {
		return err
	}
	return nil
}

// Identify implements provider.Offline. A resumed or forked session can open with an earlier session's entries,
// so the id is that of the last message.
func (Provider) Identify(file io.ReaderAt, size int64) (string, error) {
	if size == 0 {
		return "", fmt.Errorf("%w: the file is empty", provider.ErrNotTranscript)
	}
	var sessionID string
	resumable := false
	_, err := newTranscript(file, nil, "", size).find(func(r *record) bool {
		if r.isResumable() {
			resumable = true
			if id := r.sessionID.Word(); string(id) != sessionID && sessionfile.CheckID(string(id)) == nil {
				sessionID = string(id)
			}
		}
		return false
	})
	switch {
	case err != nil:
		return "", err
	case !resumable:
		return "", fmt.Errorf("%w: no line is a Claude Code message with a uuid and a timestamp", provider.ErrNotTranscript)
	case sessionID == "":
		return "", fmt.Errorf("%w: no message has a sessionId that is a UUID", provider.ErrNotTranscript)
	}
	return sessionID, nil
}

// Import implements provider.Maintenance.
func (Provider) Import(_ context.Context, site provider.Site, sessionID string, file io.ReaderAt, size int64) error {
	if err := checkUnused(site.Home, sessionID); err != nil {
		return err
	}
	return sessionfile.CopyIn(site.Home, sessionPath(workspaceKey, sessionID), file, size)
}

// checkUnused returns nil if a new session may take this id.
func checkUnused(home *agentfs.Dir, sessionID string) error {
	if err := sessionfile.CheckID(sessionID); err != nil {
		return err
	}
	_, err := locate(home, sessionID)
	if err == nil {
		return fmt.Errorf("session %s: %w", sessionID, fs.ErrExist)
	}
	if errors.Is(err, provider.ErrNoTranscript) {
		return nil
	}
	return err
}
