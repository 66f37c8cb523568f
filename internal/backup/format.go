// Package backup writes a whole installation as one stream while it serves, and restores one.
//
// The stream is a tar in zstd: an opening entry, the tables' rows in pieces, the files under their paths
// in the data directory, and a closing entry with the SHA-256 of all before it.
package backup

import (
	"archive/tar"
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"hubkeeper/internal/layout"
	"hubkeeper/internal/lazy"
	"hubkeeper/internal/store"
	"hubkeeper/internal/treetar"
)

const (
	// formatVersion 1 has no outbox folders.
	formatVersion = 2
	openingEntry  = "hubkeeper-backup.json"
	closingEntry  = "end.json"
	// rowsFolder has a folder for each table, named by its place in the opening's list.
	rowsFolder = "database"
)

type opening struct {
	Format        int           `json:"format"`
	TakenAt       time.Time     `json:"taken_at"`
	Conversations int           `json:"conversations"`
	Database      store.Catalog `json:"database"`
}

type closing struct {
	Warnings   []string `json:"warnings"`
	Incomplete bool     `json:"incomplete,omitzero"`
	SHA256     string   `json:"sha256"`
}

// Summary describes a backup that was read to its end.
type Summary struct {
	TakenAt       time.Time `json:"taken_at"`
	Conversations int       `json:"conversations"`
	// Warnings say what it lacks.
	Warnings []string `json:"warnings"`
	// Incomplete means that it lacks a transcript or an archived file that its database names.
	Incomplete bool `json:"incomplete"`
}

// hostFolders are the supervisor's own, and never the agents'.
func hostFolders() []string { return []string{layout.Authority, layout.Trust} }

var (
	conversationDir = lazy.Regexp(`^` + layout.Conversations + `/[A-Za-z0-9][A-Za-z0-9._-]*`)
	// tree matches the folders that a backup holds, at the start of a path.
	tree = lazy.Regexp(`^(` + strings.Join(hostFolders(), "|") + `|` + conversationDir().String()[1:] + `/(` + strings.Join(conversationFolders(), "|") + `))(/|$)`)
)

// conversationFolders are relative to a conversation's folder.
func conversationFolders() []string {
	return []string{layout.Home(""), layout.Archive(""), layout.Workspace(""), layout.Outbox("")}
}

func checkStoredPaths(dir, summary string) error {
	if dir == "" || conversationDir().FindString(dir) != dir {
		return fmt.Errorf("%w: the database has %q as a conversation's folder", treetar.ErrUnsafe, dir)
	}
	if summary != "" && (treetar.CheckName(summary) != nil || !strings.HasPrefix(summary, layout.Archive(dir)+"/")) {
		return fmt.Errorf("%w: the database has %q as a summary, which is outside its archive", treetar.ErrUnsafe, summary)
	}
	return nil
}

func writeEntry(tw *tar.Writer, name string, content *bytes.Buffer) error {
	if err := tw.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(content.Len()), ModTime: time.Now()}); err != nil {
		return err
	}
	_, err := content.WriteTo(tw)
	return err
}

func writeJSON(tw *tar.Writer, name string, value any) error {
	var content bytes.Buffer
	if err := json.MarshalWrite(&content, value); err != nil {
		return err
	}
	return writeEntry(tw, name, &content)
}
