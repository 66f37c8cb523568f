package rotate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"

	"hubkeeper/archive"
	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/moving"
	"hubkeeper/internal/store"
	"hubkeeper/provider"
)

const forkSuffix = " (fork)"

// Restore opens a new generation with an archived one's transcript and side files. The conversation keeps its
// present names, and its present session is archived in turn.
func (r *Rotator) Restore(ctx context.Context, subject Subject, generation int) error {
	conversation, err := r.Store.Conversation(ctx, subject.Lease.Name)
	if err != nil {
		return err
	}
	g, err := r.Lookup(ctx, conversation, generation)
	if err != nil {
		return err
	}
	transcript, err := r.openResumable(ctx, conversation, generation)
	if err != nil {
		return err
	}
	defer transcript.Close()
	// The session comes back under its own id, because its entries name side files by that. So the id must be free.
	if live := conversation.Session; live.ID == g.SessionID {
		present, err := r.Measure(subject.Site.Home, live)
		if err != nil {
			return err
		}
		if present.Resumable && live.Turns == 0 && live.RestoredBytes == transcript.Size() {
			return nil
		}
		if err := r.Rotate(ctx, subject, Occasion{Reason: store.ReasonRestore}); err != nil {
			return err
		}
	}
	if _, err := r.finishBefore(ctx, conversation.Name, math.MaxInt32); err != nil {
		return err
	}
	successor := store.Successor{Origin: store.OriginRestored, Bytes: transcript.Size()}
	err = r.replace(ctx, subject, store.ReasonRestore, g.SessionID, successor, func() error {
		return r.copyGeneration(ctx, subject, conversation, generation, g.SessionID, transcript)
	})
	if err != nil {
		return err
	}
	return r.WriteNames(ctx, subject, Outsiders)
}

// Fork starts a conversation that has had no session as a copy of a generation of source, with the archive that led up to it.
// With no title, its title is the source's, marked as a fork.
func (r *Rotator) Fork(ctx context.Context, subject Subject, source string, generation int, title string) error {
	if own, err := r.Store.Conversation(ctx, subject.Lease.Name); err != nil {
		return err
	} else if own.Session.ID != "" {
		return fmt.Errorf("%s has a session already: fork to a new name", own.Name)
	}
	from, err := r.Store.Conversation(ctx, source)
	if err != nil {
		return err
	}
	fork := store.Fork{SourceID: from.ID, Generation: generation, SessionID: from.Session.ID, Names: forkNames(from.Names, title)}
	if generation != from.Session.Generation {
		g, err := r.Lookup(ctx, from, generation)
		if err != nil {
			return err
		}
		fork.SessionID = g.SessionID
	}
	transcript, err := r.openResumable(ctx, from, generation)
	if err != nil {
		return err
	}
	defer transcript.Close()
	fork.Bytes = transcript.Size()
	pins, err := r.Store.Pins(ctx, from.ID)
	if err != nil {
		return err
	}
	if err := r.checkRoomForPins(ctx, subject, pins); err != nil {
		return err
	}
	if err := r.inheritArchive(ctx, subject, source, generation); err != nil {
		return err
	}
	if err := r.inheritImported(subject, from); err != nil {
		return err
	}
	if err := r.inheritMemory(subject, from); err != nil {
		return err
	}
	if err := r.copyGeneration(ctx, subject, from, generation, fork.SessionID, transcript); err != nil {
		return err
	}
	if err := r.Store.AddPins(ctx, subject.Lease.ID, pins); err != nil {
		return err
	}
	if err := r.Store.AdoptFork(ctx, subject.Lease, fork); err != nil {
		return err
	}
	return r.WriteNames(ctx, subject, Outsiders)
}

// forkNames start from the database's, never from whatever stale title the copied file ends in.
func forkNames(source store.Names, title string) store.Names {
	names := store.Names{Title: store.Name{Value: title}, Tag: store.Name{Value: source.Tag.Value}}
	switch {
	case title != "":
	case source.Title.Value != "":
		names.Title.Value = source.Title.Value + forkSuffix
	case source.Generated != "":
		names.Generated, names.AgentTitled = source.Generated+forkSuffix, source.AgentTitled
	}
	return names
}

func (r *Rotator) openResumable(ctx context.Context, c store.Conversation, generation int) (provider.Transcript, error) {
	transcript, err := r.Open(ctx, c, generation)
	if err != nil {
		return nil, err
	}
	if resumable, err := transcript.Resumable(); !resumable {
		return nil, errors.Join(fmt.Errorf("generation %d of %s holds no conversation", generation, c.Name), err, transcript.Close())
	}
	return transcript, nil
}

// finishBefore retires a conversation's generations below a number, and returns them.
func (a *Archives) finishBefore(ctx context.Context, name string, generation int) ([]store.Generation, error) {
	ended, err := a.Store.Generations(ctx, store.GenerationFilter{Name: name}, generation-1)
	for i := range ended {
		if err := a.Finish(ctx, &ended[i]); err != nil {
			return nil, fmt.Errorf("archive generation %d first: %w", ended[i].Generation, err)
		}
	}
	return ended, err
}

// inheritArchive links files instead of copying them: they never change again.
func (r *Rotator) inheritArchive(ctx context.Context, subject Subject, source string, generation int) error {
	earlier, err := r.finishBefore(ctx, source, generation)
	if err != nil {
		return err
	}
	data, err := r.openToChange(".", subject.guard())
	if err != nil {
		return err
	}
	defer data.Close()
	for _, g := range earlier {
		for file := range RecordedFiles(g.Rotation) {
			link := path.Join(layout.Archive(subject.Lease.Dir), file)
			_ = data.Remove(link) // Left from a fork that was cut short, if it is there at all.
			if err := data.Link(path.Join(layout.Archive(g.Dir), file), link); err != nil {
				return err
			}
		}
	}
	return data.SyncDir(layout.Archive(subject.Lease.Dir))
}

// inheritImported links the older archives that were moved in with the source.
func (r *Rotator) inheritImported(subject Subject, source store.Conversation) error {
	data, err := r.openToChange(".", subject.guard())
	if err != nil {
		return err
	}
	defer data.Close()
	imported := path.Join(layout.Archive(source.Dir), moving.Imported)
	if info, err := data.Lstat(imported); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil
	}
	var link func(from, to string) error
	link = func(from, to string) error {
		entries, err := data.List(from)
		if err := errors.Join(err, data.MakeDir(to)); err != nil {
			return err
		}
		for _, entry := range entries {
			inherit := data.Link
			if entry.IsDir() {
				inherit = link
			}
			if err := inherit(path.Join(from, entry.Name()), path.Join(to, entry.Name())); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
		return data.SyncDir(to)
	}
	return link(imported, path.Join(layout.Archive(subject.Lease.Dir), moving.Imported))
}

// inheritMemory copies what the source's CLI remembers now, whichever generation is forked.
func (r *Rotator) inheritMemory(subject Subject, source store.Conversation) error {
	home, err := r.Data.Open(layout.Home(source.Dir))
	if err != nil {
		return err
	}
	defer home.Close()
	memory := r.Providers.MemoryDir()
	if _, err := home.Lstat(memory); memory == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	packed, err := r.packToScratch(home, []string{memory})
	if err != nil {
		return fmt.Errorf("copy the memory of %s: %w", source.Name, err)
	}
	defer packed.Close()
	return archive.Unpack(packed, subject.Site.Home)
}

func (r *Rotator) copyGeneration(ctx context.Context, subject Subject, from store.Conversation, generation int, sessionID string, transcript provider.Transcript) error {
	if err := r.copyIn(ctx, subject, sessionID, transcript, transcript.Size()); err != nil {
		return err
	}
	sideFiles, err := r.openSideFiles(ctx, from, generation)
	if sideFiles == nil {
		return err
	}
	defer sideFiles.Close()
	return archive.Unpack(sideFiles, subject.Site.Home)
}

// openSideFiles returns a generation's as a tar, or nil if it has none.
func (r *Rotator) openSideFiles(ctx context.Context, c store.Conversation, generation int) (io.ReadCloser, error) {
	g, err := r.Lookup(ctx, c, generation)
	if errors.Is(err, ErrNoGeneration) {
		return r.packLiveSideFiles(c)
	}
	if err == nil {
		err = r.Finish(ctx, &g)
	}
	if err != nil || g.SideSHA256 == "" {
		return nil, err
	}
	return r.decompress(g, archive.SideFilesName(generation), g.SideSHA256)
}

func (r *Rotator) packLiveSideFiles(c store.Conversation) (io.ReadCloser, error) {
	home, err := r.Data.Open(layout.Home(c.Dir))
	if err != nil {
		return nil, err
	}
	defer home.Close()
	roots, err := r.Providers.SideFiles(home, c.Session.ID)
	if err != nil {
		return nil, err
	}
	return r.packToScratch(home, roots)
}

func (r *Rotator) packToScratch(home *agentfs.Dir, roots []string) (io.ReadCloser, error) {
	scratch, err := r.Data.Scratch()
	if err != nil {
		return nil, err
	}
	if err = archive.Pack(scratch, home, roots); err == nil {
		_, err = scratch.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, scratch.Close())
	}
	return scratch, nil
}
