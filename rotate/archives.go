package rotate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/rs/zerolog"

	"hubkeeper/archive"
	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

// ErrNoGeneration means that a conversation has not reached a generation.
var ErrNoGeneration = errors.New("no such generation")

// Archives reads and keeps the generations of all conversations. It needs no lease: it changes only the files
// of generations that have ended, each under the lock of its row.
type Archives struct {
	Store     *store.Store
	Providers provider.Set
	Data      layout.Data
	Log       zerolog.Logger
}

// openToChange opens a folder in which nothing changes once guard refuses.
func (a *Archives) openToChange(relative string, guard agentfs.Guard) (*agentfs.Dir, error) {
	dir, err := a.Data.Open(relative)
	if err == nil {
		dir.Guard = guard
	}
	return dir, err
}

// Lookup returns an ended generation, or ErrNoGeneration.
func (a *Archives) Lookup(ctx context.Context, c store.Conversation, generation int) (store.Generation, error) {
	g, err := a.Store.Generation(ctx, c.Name, generation)
	if errors.Is(err, store.ErrNotFound) {
		return g, fmt.Errorf("%w: %s is in generation %d, and has archived none numbered %d", ErrNoGeneration, c.Name, c.Session.Generation, generation)
	}
	return g, err
}

// Open returns any generation's transcript, wherever it now lies, or provider.ErrNoTranscript if it was lost or pruned.
func (a *Archives) Open(ctx context.Context, c store.Conversation, generation int) (provider.Transcript, error) {
	inHome, compressed, err := a.find(ctx, c, generation)
	if compressed == nil {
		return inHome, err
	}
	defer compressed.Close()
	scratch, err := a.Data.Scratch()
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(scratch, compressed)
	if err != nil {
		return nil, errors.Join(err, scratch.Close())
	}
	return unpacked{a.Providers.Read(scratch, size), scratch}, nil
}

type unpacked struct {
	provider.Transcript
	scratch *os.File
}

func (u unpacked) Close() error { return u.scratch.Close() }

// Original streams any generation's bytes.
func (a *Archives) Original(ctx context.Context, c store.Conversation, generation int) (io.ReadCloser, error) {
	inHome, compressed, err := a.find(ctx, c, generation)
	if inHome == nil {
		return compressed, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(inHome, 0, inHome.Size()), inHome}, nil
}

// find returns one of the two forms. The archiver may move a file at any time, so a miss in the home is looked up again.
func (a *Archives) find(ctx context.Context, c store.Conversation, generation int) (provider.Transcript, io.ReadCloser, error) {
	sessionID, isLive := c.Session.ID, generation == c.Session.Generation
	for looked := false; ; looked = true {
		g, err := a.Lookup(ctx, c, generation)
		switch {
		case isLive && errors.Is(err, ErrNoGeneration):
		case err != nil:
			return nil, nil, err
		case g.State == store.Pruned:
			return nil, nil, fmt.Errorf("%w: the original of generation %d was pruned", provider.ErrNoTranscript, generation)
		case g.SHA256 != "" && g.State != store.Switched:
			compressed, err := a.decompress(g, archive.OriginalName(generation), g.SHA256)
			return nil, compressed, err
		default:
			sessionID = g.SessionID
		}
		if looked && isLive && c.Session.Origin == store.OriginLost {
			return nil, nil, fmt.Errorf("%w: the session of %s was lost with the storage, and `hubkeeper rotate %[2]s` opens the next", provider.ErrNoTranscript, c.Name)
		}
		if looked || g.State == store.Retired {
			return nil, nil, fmt.Errorf("%w: generation %d of %s has no file", provider.ErrNoTranscript, generation, c.Name)
		}
		if transcript, err := a.openInHome(c.Dir, sessionID); !errors.Is(err, provider.ErrNoTranscript) {
			return transcript, nil, err
		}
	}
}

func (a *Archives) openInHome(dir, sessionID string) (provider.Transcript, error) {
	home, err := a.Data.Open(layout.Home(dir))
	if errors.Is(err, os.ErrNotExist) {
		return nil, provider.ErrNoTranscript
	}
	if err != nil {
		return nil, err
	}
	defer home.Close()
	return a.Providers.Open(home, sessionID)
}

func (a *Archives) decompress(g store.Generation, name, digest string) (io.ReadCloser, error) {
	dir, err := a.Data.Open(layout.Archive(g.Dir))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return archive.Decompress(dir, name, digest)
}

// Markdown opens an ended generation's summary, or returns provider.ErrNoTranscript if it has none.
func (a *Archives) Markdown(g store.Generation) (*os.File, error) {
	if g.Markdown == "" {
		return nil, fmt.Errorf("%w: generation %d of %s has no summary", provider.ErrNoTranscript, g.Generation, g.Name)
	}
	dir, err := a.Data.Open(layout.Archive(g.Dir))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	file, _, err := dir.OpenRegular(archive.MarkdownName(g.Generation), os.O_RDONLY)
	return file, err
}

// Verify checks that a generation's summary is there, and that its compressed files give back what went into them.
// One that is not compressed yet is compressed first.
func (a *Archives) Verify(ctx context.Context, g *store.Generation) error {
	if err := a.Finish(ctx, g); err != nil {
		return err
	}
	if g.Markdown != "" {
		summary, err := a.Markdown(*g)
		if err != nil {
			return err
		}
		defer summary.Close()
	}
	return a.verifyCompressed(ctx, g)
}

func (a *Archives) verifyCompressed(ctx context.Context, g *store.Generation) error {
	if len(compressedFiles(g.Rotation)) == 0 {
		return nil // After a recovery, not even the folder is there.
	}
	dir, err := a.Data.Open(layout.Archive(g.Dir))
	if err != nil {
		return err
	}
	defer dir.Close()
	for name, digest := range compressedFiles(g.Rotation) {
		err = errors.Join(err, archive.Verify(ctx, dir, name, digest))
	}
	return err
}

// compressedFiles maps those that a generation has to their digests.
func compressedFiles(r store.Rotation) map[string]string {
	files := map[string]string{}
	if r.SHA256 != "" && r.State != store.Pruned {
		files[archive.OriginalName(r.Generation)] = r.SHA256
	}
	if r.SideSHA256 != "" && r.State != store.Pruned {
		files[archive.SideFilesName(r.Generation)] = r.SideSHA256
	}
	return files
}

// RecordedFiles maps the files that a generation has in its archive, by the database's account, to their digests. The summary has none.
func RecordedFiles(r store.Rotation) map[string]string {
	files := compressedFiles(r)
	if r.Markdown != "" {
		files[archive.MarkdownName(r.Generation)] = ""
	}
	return files
}
