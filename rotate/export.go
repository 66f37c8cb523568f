package rotate

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"hubkeeper/archive"
	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/moving"
	"hubkeeper/internal/store"
	"hubkeeper/internal/treetar"
	"hubkeeper/provider"
)

// Export streams a conversation as a bundle. It only reads what the agent uses, so a turn may be running.
func (a *Archives) Export(ctx context.Context, c store.Conversation) (io.ReadCloser, error) {
	if err := cmp.Or(a.Data.Prepare(c.Dir), a.Data.Prepare(c.WorkspaceOwner)); err != nil {
		return nil, err
	}
	if _, err := a.finishBefore(ctx, c.Name, c.Session.Generation); err != nil {
		return nil, err
	}
	history, err := a.Store.HistoryOf(ctx, c)
	if err != nil {
		return nil, err
	}
	return moving.Stream(func(w io.Writer) error {
		dir, err := a.Data.Open(c.Dir)
		if err != nil {
			return err
		}
		defer dir.Close()
		e := export{Archives: a, source: c, dir: dir, bundle: moving.NewWriter(w), about: moving.Conversation{
			Name: c.Name, Agent: c.Agent.Name, ExportedAt: time.Now(), History: history,
		}}
		for _, add := range []func(context.Context) error{e.addMessages, e.addSession, e.addArchive, e.addWorkspace, e.checkNotRemoved} {
			if err := add(ctx); err != nil {
				return err
			}
		}
		return e.bundle.Finish(moving.Manifest{Format: moving.Format, Conversation: &e.about})
	}), nil
}

type export struct {
	*Archives
	source store.Conversation
	dir    *agentfs.Dir
	bundle *moving.Writer
	about  moving.Conversation
}

// addMessages goes through a file, so that a slow reader holds no connection to the database.
func (e *export) addMessages(ctx context.Context) error {
	scratch, err := e.Data.Scratch()
	if err != nil {
		return err
	}
	defer scratch.Close()
	lines := bufio.NewWriter(scratch)
	err = e.Store.EachMessage(ctx, e.source.ID, func(m store.PastMessage) error {
		e.about.Messages++
		return errors.Join(json.MarshalWrite(lines, m), lines.WriteByte('\n'))
	})
	if err := errors.Join(err, lines.Flush()); err != nil {
		return err
	}
	size, err := scratch.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	return e.bundle.File(moving.MessagesFile, scratch, size)
}

// addTranscript returns its path in the home, or nothing if it is lost. The copy is then rescued, as its source would be.
func (e *export) addTranscript(ctx context.Context) (string, error) {
	transcript, err := e.Open(ctx, e.source, e.source.Session.Generation)
	if errors.Is(err, provider.ErrNoTranscript) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer transcript.Close()
	if resumable, err := transcript.Resumable(); !resumable {
		return "", err
	}
	e.about.Session.Bytes = transcript.Size()
	return transcript.Path(), e.bundle.File(moving.TranscriptFile, transcript, transcript.Size())
}

func (e *export) addSession(ctx context.Context) error {
	live := e.source.Session
	if live.ID == "" {
		return nil
	}
	transcript, err := e.addTranscript(ctx)
	if err != nil {
		return err
	}
	if e.about.Session.Bytes == 0 && (Snapshot{Session: live}).HasHistory() {
		e.leaveOut("the live session's transcript is lost, so the copy starts from a hand-off")
	}
	home, err := e.Data.Open(layout.Home(e.source.Dir))
	if err != nil {
		return err
	}
	defer home.Close()
	roots, err := e.Providers.SideFiles(home, live.ID)
	if err != nil {
		return err
	}
	for _, root := range roots {
		as := path.Join(moving.HomeDir, root)
		if root == strings.TrimSuffix(transcript, path.Ext(transcript)) {
			as = moving.SideDir
		}
		if err := e.addFolder(ctx, e.dir, path.Join(layout.Home("."), root), as, nil); err != nil {
			return err
		}
	}
	// The archiver may have taken the side files away under the copy.
	now, err := e.Store.Conversation(ctx, e.source.Name)
	if err == nil && now.Session.Generation != live.Generation {
		return fmt.Errorf("%s was rotated during its export: export it again", now.Name)
	}
	return err
}

func (e *export) addArchive(ctx context.Context) error {
	for _, g := range e.about.Generations {
		for name := range archivedFiles(g) {
			file := path.Join(layout.Archive("."), name)
			if _, err := e.dir.Lstat(file); err != nil {
				return fmt.Errorf("generation %d is not whole, as `archive verify` will show: %w", g.Generation, err)
			}
			if err := e.bundle.Tree(ctx, e.dir, file, path.Join(moving.ArchiveDir, name), nil); err != nil {
				return err
			}
		}
	}
	return e.addFolder(ctx, e.dir, path.Join(layout.Archive("."), moving.Imported), path.Join(moving.ArchiveDir, moving.Imported), nil)
}

func (e *export) addWorkspace(ctx context.Context) error {
	if err := e.addFolder(ctx, e.dir, path.Join(layout.Home("."), e.Providers.MemoryDir()), moving.MemoryDir, nil); err != nil {
		return err
	}
	owner, err := e.Data.Open(e.source.WorkspaceOwner)
	if err != nil {
		return err
	}
	defer owner.Close()
	mount := path.Join(layout.Workspace("."), moving.ArchiveMount)
	return e.addFolder(ctx, owner, layout.Workspace("."), moving.WorkspaceDir, func(name string) bool { return name == mount })
}

// checkNotRemoved is needed because packing passes over what vanishes. A conversation's row goes before its files.
func (e *export) checkNotRemoved(ctx context.Context) error {
	now, err := e.Store.Conversation(ctx, e.source.Name)
	if errors.Is(err, store.ErrNotFound) || err == nil && now.ID != e.source.ID {
		return fmt.Errorf("%s was removed during its export", e.source.Name)
	}
	return err
}

// addFolder passes over a symlink or a file in the folder's place, and notes in the manifest what the agent has made unreadable.
func (e *export) addFolder(ctx context.Context, dir *agentfs.Dir, folder, as string, skip func(string) bool) error {
	if info, err := dir.Lstat(folder); err == nil && !info.IsDir() {
		return nil
	}
	err := e.bundle.Tree(ctx, dir, folder, as, skip)
	if leftOut, ok := errors.AsType[*treetar.LeftOutError](err); ok {
		e.leaveOut(leftOut.Error())
		return nil
	}
	return err
}

func (e *export) leaveOut(why string) {
	e.about.LeftOut = strings.TrimPrefix(e.about.LeftOut+"; "+why, "; ")
}

// archivedFiles maps a generation's files to their digests. The summary has none.
func archivedFiles(g store.PastGeneration) map[string]string {
	files := compressedFiles(store.Rotation{Generation: g.Generation, State: g.State, SHA256: g.SHA256, SideSHA256: g.SideSHA256})
	if g.HasSummary {
		files[archive.MarkdownName(g.Generation)] = ""
	}
	return files
}
