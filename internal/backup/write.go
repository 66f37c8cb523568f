package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
	"hubkeeper/internal/treetar"
	"hubkeeper/provider"
)

const (
	// pieceBytes is about how much of a table one entry holds. A tar entry's size must be known before its content.
	pieceBytes  = 4 << 20
	maxWarnings = 100
)

// Backup is an installation at one instant, ready to be written once.
type Backup struct {
	store    *store.Store
	snapshot *store.Snapshot
	takenAt  time.Time
	pins     pins
	tw       *tar.Writer
	warnings []string
	// incomplete means that history is missing.
	incomplete bool
}

// Take fixes the instant. The caller must Close the result.
func Take(ctx context.Context, s *store.Store, data layout.Data, cli provider.Offline) (_ *Backup, err error) {
	b := &Backup{store: s, pins: pins{data: data, provider: cli}, takenAt: time.Now()}
	if b.snapshot, err = s.Snapshot(ctx, b.pins.reset, b.pins.hold); err != nil {
		return nil, err
	}
	return b, nil
}

// Close lets go of the instant.
func (b *Backup) Close(ctx context.Context) error {
	defer b.snapshot.Close(ctx)
	return b.pins.remove()
}

// Write streams the backup. It compresses on one core, and leaves the others to the agents.
func (b *Backup) Write(ctx context.Context, w io.Writer) error {
	compressed, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	digest := sha256.New()
	b.tw = tar.NewWriter(io.MultiWriter(compressed, digest))
	err = writeJSON(b.tw, openingEntry, opening{
		Format: formatVersion, TakenAt: b.takenAt, Conversations: len(b.snapshot.Conversations), Database: b.snapshot.Catalog,
	})
	if err != nil {
		return err
	}
	if err := b.writeRows(ctx); err != nil {
		return err
	}
	if err := b.writeFiles(ctx); err != nil {
		return err
	}
	if err := writeJSON(b.tw, closingEntry, closing{Warnings: b.warnings, Incomplete: b.incomplete, SHA256: hex.EncodeToString(digest.Sum(nil))}); err != nil {
		return err
	}
	return errors.Join(b.tw.Close(), compressed.Close())
}

// pieces cuts a table into entries, between rows.
type pieces struct {
	tw           *tar.Writer
	table, count int
	rows         bytes.Buffer
}

func (p *pieces) Write(row []byte) (int, error) {
	if p.rows.Write(row); p.rows.Len() < pieceBytes {
		return len(row), nil
	}
	return len(row), p.flush()
}

func (p *pieces) flush() error {
	p.count++
	return writeEntry(p.tw, fmt.Sprintf("%s/%d/%d", rowsFolder, p.table, p.count), &p.rows)
}

func (b *Backup) writeRows(ctx context.Context) error {
	for i, table := range b.snapshot.Tables {
		out := &pieces{tw: b.tw, table: i}
		if err := b.snapshot.Copy(ctx, table, out); err != nil {
			return fmt.Errorf("copy the table %s: %w", table.Name, err)
		}
		if err := out.flush(); err != nil {
			return err
		}
	}
	return b.snapshot.EndCopying(ctx)
}

func (b *Backup) writeFiles(ctx context.Context) error {
	data, err := b.pins.data.Open(".")
	if err != nil {
		return err
	}
	defer data.Close()
	for _, folder := range hostFolders() {
		if err := b.pack(ctx, data, folder, folder, nil); err != nil {
			return err
		}
	}
	for _, c := range b.snapshot.Conversations {
		links := b.pins.links[c.ID]
		for _, name := range slices.Sorted(maps.Keys(links)) {
			err := treetar.Pack(ctx, b.tw, data, path.Join(pinsFolder, links[name]), path.Join(c.Dir, name), nil)
			if _, leftOut := errors.AsType[*treetar.LeftOutError](err); leftOut {
				b.lack(c, strconv.Quote(name))
			} else if err != nil {
				return err
			}
		}
		if err := b.writeUnpinned(ctx, c); err != nil {
			return err
		}
		if now, err := b.store.Conversation(ctx, c.Name); errors.Is(err, store.ErrNotFound) || err == nil && now.ID != c.ID {
			b.warn(c.Name + " was removed meanwhile: if it was purged, the backup may lack some of its files")
			continue
		} else if err != nil {
			return err
		}
		for _, gap := range b.pins.gaps[c.ID] {
			if gap.matters(c.Session) {
				b.lack(c, fmt.Sprintf("%s of generation %d", gap.what, gap.generation))
			}
		}
	}
	return nil
}

func (b *Backup) writeUnpinned(ctx context.Context, c store.Conversation) error {
	dir, err := b.pins.data.Open(c.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	later, err := b.laterFiles(ctx, c)
	if err != nil {
		return err
	}
	links := b.pins.links[c.ID]
	skip := func(name string) bool {
		inHome, found := strings.CutPrefix(name, layout.Home("")+"/")
		return links[name] != "" || later[name] || found && b.pins.provider.Disposable(inHome)
	}
	for _, folder := range conversationFolders() {
		if err := b.pack(ctx, dir, folder, path.Join(c.Dir, folder), skip); err != nil {
			return err
		}
	}
	return nil
}

// laterFiles returns what rotations have made since the snapshot, which knows nothing of it.
func (b *Backup) laterFiles(ctx context.Context, c store.Conversation) (map[string]bool, error) {
	rotations, err := b.store.Rotations(ctx, c.ID)
	if err != nil {
		return nil, err
	}
	later := map[string]bool{}
	for _, rotation := range rotations {
		if rotation.Generation < c.Session.Generation {
			continue
		}
		successor, err := findSession(b.pins.data, b.pins.provider, c.Dir, rotation.SuccessorID)
		if err != nil {
			return nil, err
		}
		for _, name := range append(successor.paths, archiveFiles(rotation.Generation)...) {
			later[name] = true
		}
	}
	return later, nil
}

func (b *Backup) pack(ctx context.Context, dir *agentfs.Dir, root, as string, skip func(string) bool) error {
	err := treetar.Pack(ctx, b.tw, dir, root, as, skip)
	if _, leftOut := errors.AsType[*treetar.LeftOutError](err); leftOut {
		b.warn("left out: " + err.Error())
		return nil
	}
	return err
}

func (b *Backup) lack(c store.Conversation, what string) {
	b.incomplete = true
	b.warn(fmt.Sprintf("%s lacks history: %s is missing or unreadable", c.Name, what))
}

func (b *Backup) warn(text string) {
	if len(b.warnings) < maxWarnings {
		b.warnings = append(b.warnings, text)
	} else {
		b.warnings[maxWarnings-1] = "there are more warnings than these"
	}
}
