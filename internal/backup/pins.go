package backup

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"

	"hubkeeper/archive"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
	"hubkeeper/internal/treetar"
	"hubkeeper/provider"
)

// pinsFolder is cleared by the next backup, if a crash leaves it.
const pinsFolder = layout.Incoming + "/backup"

// pins are hard links to the history that a snapshot names. With them the archiver, prune and rm can go on
// removing files, however long the backup takes.
type pins struct {
	data     layout.Data
	provider provider.Offline
	count    int
	// links maps a conversation's id, then a path in its folder, to a name in pinsFolder.
	links map[int64]map[string]string
	// gaps are by a conversation's id too.
	gaps map[int64][]gap
}

func (p *pins) remove() error {
	if err := p.data.Check(); err != nil {
		return err
	}
	return os.RemoveAll(p.data.Path(pinsFolder))
}

func (p *pins) reset() error {
	p.links, p.gaps = map[int64]map[string]string{}, map[int64][]gap{}
	if err := p.remove(); err != nil {
		return err
	}
	return p.data.MakeDir(pinsFolder, 0o700)
}

func (p *pins) hold(g store.Generation) (err error) {
	var session sessionFiles
	if g.State != store.Retired && g.State != store.Pruned {
		if session, err = findSession(p.data, p.provider, g.Dir, g.SessionID); err != nil {
			return err
		}
	}
	roots := session.paths
	if g.State != "" {
		roots = append(roots, archiveFiles(g.Generation)...)
	}
	if err := p.link(g.ConversationID, g.Dir, roots); err != nil {
		return err
	}
	p.gaps[g.ConversationID] = append(p.gaps[g.ConversationID], gapsIn(g, session, p.links[g.ConversationID])...)
	return nil
}

func (p *pins) link(conversation int64, folder string, roots []string) error {
	dir, err := p.data.Open(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // It has never been woken, or all that it had is missing.
	} else if err != nil {
		return err
	}
	defer dir.Close()
	if p.links[conversation] == nil {
		p.links[conversation] = map[string]string{}
	}
	for _, root := range roots {
		err := treetar.Link(dir, root, func(name string) string {
			p.count++
			link := strconv.Itoa(p.count)
			p.links[conversation][name] = link
			return p.data.Path(path.Join(pinsFolder, link))
		})
		if err != nil {
			return &fs.PathError{Op: "make a hard link to", Path: path.Join(dir.Name(), root), Err: err}
		}
	}
	return nil
}

// archiveFiles returns the paths, in its conversation's folder, that an ended generation may have.
func archiveFiles(generation int) []string {
	folder := layout.Archive("")
	return []string{
		path.Join(folder, archive.MarkdownName(generation)),
		path.Join(folder, archive.OriginalName(generation)),
		path.Join(folder, archive.SideFilesName(generation)),
	}
}

type sessionFiles struct {
	// paths are those of the transcript and the side files, in their conversation's folder.
	paths []string
	// gone means that the transcript cannot be opened. A lost one is gone, or holds no conversation.
	gone, lost bool
}

func findSession(data layout.Data, cli provider.Offline, dir, sessionID string) (sessionFiles, error) {
	if sessionID == "" {
		return sessionFiles{}, nil
	}
	found := sessionFiles{gone: true, lost: true}
	home, err := data.Open(layout.Home(dir))
	if err != nil {
		return found, unlessUnreadable(err)
	}
	defer home.Close()
	names, err := cli.SideFiles(home, sessionID)
	if unlessUnreadable(err) != nil {
		return found, err
	}
	transcript, err := cli.Open(home, sessionID)
	if err == nil {
		defer transcript.Close()
		names = append(names, transcript.Path())
		// What cannot be parsed is still copied.
		resumable, err := transcript.Resumable()
		found.gone, found.lost = false, err == nil && !resumable
	}
	for _, name := range names {
		found.paths = append(found.paths, path.Join(layout.Home(""), name))
	}
	return found, unlessUnreadable(err)
}

// unlessUnreadable keeps one agent that has removed or locked its files from failing everyone's backup.
func unlessUnreadable(err error) error {
	if errors.Is(err, provider.ErrNoTranscript) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}
