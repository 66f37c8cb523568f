// Package moving is the form in which a conversation travels: a folder of plain files, or that folder as a tar, a bundle.
package moving

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
)

// Format is the version of the layout below.
const Format = 1

// The parts of a bundle. Only the manifest must be there. It comes last, so a bundle that has it is whole.
const (
	ManifestFile   = "manifest.json"
	TranscriptFile = "transcript.jsonl"
	MessagesFile   = "messages.jsonl"
	// SideDir has the side files that the CLI keeps beside a transcript, and HomeDir the rest, at their paths in the home.
	SideDir      = "transcript"
	HomeDir      = "home"
	MemoryDir    = "memory"
	WorkspaceDir = "workspace"
	ArchiveDir   = "archive"
)

// Imported is the folder, within an archive, of what came from elsewhere.
const Imported = "imported"

// ArchiveMount is the name in a workspace at which the agent sees its archive.
const ArchiveMount = "conversations"

var (
	files   = []string{TranscriptFile, MessagesFile, ManifestFile}
	folders = []string{SideDir, HomeDir, MemoryDir, WorkspaceDir, ArchiveDir}
)

// ErrBad means that a bundle or an exported folder is not sound.
var ErrBad = errors.New("not a sound export")

// Manifest describes a bundle.
type Manifest struct {
	Format int `json:"format"`
	// Conversation is nil unless the bundle is an export.
	Conversation *Conversation `json:"conversation,omitzero"`
}

// Conversation is what an export says of itself.
type Conversation struct {
	Name       string    `json:"name"`
	Agent      string    `json:"agent"`
	ExportedAt time.Time `json:"exported_at"`
	// LeftOut says what is lost or could not be read, if anything.
	LeftOut string `json:"left_out,omitempty"`
	store.History
}

// maxManifestBytes has room for thousands of generations, each with its hand-off.
const maxManifestBytes = 64 << 20

// ReadManifest reads a folder's.
func ReadManifest(dir *agentfs.Dir) (m Manifest, err error) {
	file, _, err := dir.OpenRegular(ManifestFile, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return m, fmt.Errorf("%w: it has no %s, so it may have been cut short", ErrBad, ManifestFile)
	}
	if err != nil {
		return m, err
	}
	defer file.Close()
	err = json.UnmarshalRead(io.LimitReader(plaintext.Decode(file), maxManifestBytes), &m)
	switch {
	case m.Format > Format:
		return m, fmt.Errorf("%w: it has format %d, and this hubkeeper reads format %d: upgrade it", ErrBad, m.Format, Format)
	case err != nil:
		return m, fmt.Errorf("%w: %s: %w", ErrBad, ManifestFile, err)
	case m.Format != Format:
		return m, fmt.Errorf("%w: %s is not hubkeeper's", ErrBad, ManifestFile)
	}
	return m, nil
}
