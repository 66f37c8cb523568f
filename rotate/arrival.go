package rotate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubkeeper/archive"
	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/moving"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
)

// readyDir, in an arrival's folder, is laid out as a conversation's.
const readyDir = "ready"

// arrival is an upload that has been unpacked and found sound.
type arrival struct {
	// sessionID is empty for the export of a conversation that was never woken.
	sessionID string
	// transcript is nil for an export that has none.
	transcript *io.SectionReader
	// exported is nil unless it is an export.
	exported *moving.Conversation

	// folder is relative to the data directory. It and dir are unset for a bare transcript.
	folder string
	dir    *agentfs.Dir
	file   *os.File
}

// Inspect checks an upload as Import will, and changes no conversation. It returns what an export says of itself, or nil.
// A fault of the upload is moving.ErrBad or provider.ErrNotTranscript.
func (a *Archives) Inspect(ctx context.Context, upload io.ReaderAt, size int64) (*moving.Conversation, error) {
	var in arrival
	defer in.discard(a.Data)
	err := a.receive(ctx, &in, upload, size)
	return in.exported, err
}

func (in *arrival) discard(data layout.Data) {
	if in.file != nil {
		_ = in.file.Close() // Only read.
	}
	if in.dir != nil {
		_, _ = in.dir.Close(), os.RemoveAll(data.Path(in.folder)) // Only a copy is at stake.
	}
}

func (a *Archives) receive(ctx context.Context, in *arrival, upload io.ReaderAt, size int64) (err error) {
	in.transcript = io.NewSectionReader(upload, 0, size)
	if moving.IsBundle(upload, size) {
		if err := in.unpack(ctx, a.Data, io.NewSectionReader(upload, 0, size)); err != nil {
			return err
		}
	}
	if in.transcript != nil {
		if in.sessionID, err = a.Providers.Identify(in.transcript, in.transcript.Size()); err != nil {
			return err
		}
	}
	if in.exported != nil {
		in.sessionID = in.exported.Session.ID
		if err := in.checkExport(ctx); err != nil {
			return fmt.Errorf("%w: %w", moving.ErrBad, err)
		}
	}
	if in.dir == nil {
		return nil
	}
	return a.arrange(in)
}

func (in *arrival) unpack(ctx context.Context, data layout.Data, bundle io.Reader) (err error) {
	in.folder, in.transcript = path.Join(layout.Incoming, rand.Text()), nil
	if err := data.MakeDir(in.folder, 0o700); err != nil {
		return err
	}
	if in.dir, err = data.Open(in.folder); err != nil {
		return err
	}
	manifest, err := moving.Unpack(ctx, bundle, in.dir)
	if err != nil {
		return err
	}
	if in.exported = manifest.Conversation; in.exported != nil && in.exported.Session.Bytes == 0 {
		return nil
	}
	file, info, err := in.dir.OpenRegular(moving.TranscriptFile, os.O_RDONLY)
	if err != nil {
		return fmt.Errorf("%w: %w", moving.ErrBad, err)
	}
	in.file, in.transcript = file, io.NewSectionReader(file, 0, info.Size())
	return nil
}

func (in *arrival) checkExport(ctx context.Context) error {
	history := in.exported.History
	if err := history.Check(); err != nil {
		return err
	}
	if in.transcript != nil && (in.transcript.Size() != history.Session.Bytes || in.sessionID == "") {
		return fmt.Errorf("%s is not the one that the manifest describes: copy it again byte for byte, with its line ends unchanged", moving.TranscriptFile)
	}
	var count int64
	for _, err := range in.messages {
		if count++; err != nil {
			return fmt.Errorf("%s, message %d: %w", moving.MessagesFile, count, err)
		}
	}
	if count != history.Messages {
		return fmt.Errorf("%s has %d of %d messages", moving.MessagesFile, count, history.Messages)
	}
	for _, g := range history.Generations {
		for name, digest := range archivedFiles(g) {
			name = path.Join(moving.ArchiveDir, name)
			file, _, err := in.dir.OpenRegular(name, os.O_RDONLY)
			if err == nil {
				err = file.Close()
			}
			if err == nil && digest != "" {
				err = archive.Verify(ctx, in.dir, name, digest)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *arrival) messages(yield func(store.PastMessage, error) bool) {
	file, _, err := in.dir.OpenRegular(moving.MessagesFile, os.O_RDONLY)
	if err != nil {
		yield(store.PastMessage{}, err)
		return
	}
	defer file.Close()
	for lines := jsontext.NewDecoder(plaintext.Decode(file)); ; {
		var m store.PastMessage
		err := json.UnmarshalDecode(lines, &m)
		if err == nil && !m.Status.Ended() {
			err = fmt.Errorf("the status %.40q is not an ending", m.Status)
		}
		if errors.Is(err, io.EOF) || !yield(m, err) || err != nil {
			return
		}
	}
}

// arrange fills readyDir. Of a home and an archive it takes only what belongs to the session and to the generations.
func (a *Archives) arrange(in *arrival) error {
	home, archived := layout.Home(readyDir), layout.Archive(readyDir)
	moves := [][2]string{
		{moving.WorkspaceDir, layout.Workspace(readyDir)},
		{moving.MemoryDir, path.Join(home, a.Providers.MemoryDir())},
		{path.Join(moving.ArchiveDir, moving.Imported), path.Join(archived, moving.Imported)},
	}
	if err := errors.Join(in.dir.MakeDir(readyDir), in.dir.MakeDir(moving.HomeDir)); err != nil {
		return err
	}
	if in.sessionID != "" {
		unpacked, err := a.Data.Open(path.Join(in.folder, moving.HomeDir))
		if err != nil {
			return err
		}
		defer unpacked.Close()
		roots, err := a.Providers.SideFiles(unpacked, in.sessionID)
		if err != nil {
			return fmt.Errorf("%w: %w", moving.ErrBad, err)
		}
		sideDir := a.Providers.SideDir(in.sessionID)
		moves = append(moves, [2]string{moving.SideDir, path.Join(home, sideDir)})
		for _, root := range roots {
			moves = append(moves, [2]string{path.Join(moving.HomeDir, root), path.Join(home, root)})
		}
	}
	if in.exported != nil {
		for _, g := range in.exported.Generations {
			for name := range archivedFiles(g) {
				moves = append(moves, [2]string{path.Join(moving.ArchiveDir, name), path.Join(archived, name)})
			}
		}
	}
	for _, move := range moves {
		if err := in.move(move[0], move[1]); err != nil {
			return err
		}
	}
	return nil
}

// move passes over what is not there, and what finds its place taken.
func (in *arrival) move(from, to string) error {
	if _, err := in.dir.Lstat(from); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := in.dir.MakeDir(path.Dir(to)); err != nil {
		return err
	}
	if err := in.dir.Rename(from, to); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
