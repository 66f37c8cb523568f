package backup

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"path"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"

	"hubkeeper/internal/store"
	"hubkeeper/internal/treetar"
)

// Why a file is refused.
var (
	ErrForeign = errors.New("not a hubkeeper backup")
	ErrDamaged = errors.New("the backup is cut short or damaged")
	ErrNewer   = errors.New("the backup is from a newer hubkeeper")
)

const (
	maxWindowBytes = 128 << 20
	maxJSONBytes   = 4 << 20
)

// reader gives out only entries that are safe to restore.
type reader struct {
	opening
	decoder *zstd.Decoder
	digest  hash.Hash
	tr      *tar.Reader
	// symlinks holds digests of paths, which an agent can make long.
	symlinks map[[sha256.Size]byte]bool
}

func newReader(r io.Reader) (*reader, error) {
	decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
	if err != nil {
		return nil, err
	}
	in := &reader{decoder: decoder, digest: sha256.New(), symlinks: map[[sha256.Size]byte]bool{}}
	in.tr = tar.NewReader(io.TeeReader(decoder, in.digest))
	if err := in.open(); err != nil {
		decoder.Close()
		return nil, err
	}
	return in, nil
}

func damaged(err error) error { return fmt.Errorf("%w (%w)", ErrDamaged, err) }

func (r *reader) open() error {
	header, err := r.tr.Next()
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, zstd.ErrMagicMismatch), errors.Is(err, tar.ErrHeader), err == nil && header.Name != openingEntry:
		return ErrForeign
	case err != nil:
		return damaged(err)
	}
	err = json.UnmarshalRead(io.LimitReader(r.tr, maxJSONBytes), &r.opening)
	if r.Format > formatVersion {
		return fmt.Errorf("%w (format %d, this build knows %d): use that release or a later one", ErrNewer, r.Format, formatVersion)
	}
	if err != nil {
		return damaged(err)
	}
	if r.Format < 1 || r.Database.Schema < 1 {
		return ErrForeign
	}
	return nil
}

// visitor takes a backup's entries. What it leaves unread is passed over.
type visitor struct {
	rows func(store.Table, io.Reader) error
	file func(*tar.Header, io.Reader) error
}

func (r *reader) walk(ctx context.Context, visit visitor) (Summary, error) {
	for ctx.Err() == nil {
		sofar := r.digest.Sum(nil)
		header, err := r.tr.Next()
		if err != nil {
			return Summary{}, damaged(err)
		}
		if header.Name == closingEntry {
			return r.end(hex.EncodeToString(sofar))
		}
		if err := r.visit(header, visit); err != nil {
			return Summary{}, err
		}
		if _, err := io.Copy(io.Discard, r.tr); err != nil {
			return Summary{}, damaged(err)
		}
	}
	return Summary{}, ctx.Err()
}

func (r *reader) visit(header *tar.Header, visit visitor) error {
	name := strings.TrimSuffix(header.Name, "/")
	if err := treetar.CheckName(name); err != nil {
		return err
	}
	if place, isRows := strings.CutPrefix(path.Dir(name), rowsFolder+"/"); isRows {
		i, err := strconv.Atoi(place)
		if err != nil || i < 0 || i >= len(r.Database.Tables) {
			return fmt.Errorf("%w: %q is of no table", ErrDamaged, name)
		}
		return visit.rows(r.Database.Tables[i], r.tr)
	}
	if err := r.checkFile(name, header.Typeflag); err != nil {
		return err
	}
	return visit.file(header, r.tr)
}

func (r *reader) checkFile(name string, kind byte) error {
	top := tree().FindString(name)
	switch {
	case top == "":
		return fmt.Errorf("%w: the path %q is outside the folders that a backup holds", treetar.ErrUnsafe, name)
	case kind == tar.TypeDir:
	case top == name, kind != tar.TypeReg && kind != tar.TypeSymlink:
		return fmt.Errorf("%w: %q is of a kind that cannot be there", treetar.ErrUnsafe, name)
	}
	for above := path.Dir(name); len(r.symlinks) > 0 && len(above) > len(top); above = path.Dir(above) {
		if r.symlinks[sha256.Sum256([]byte(above))] {
			return fmt.Errorf("%w: the path %q goes through a symlink", treetar.ErrUnsafe, name)
		}
	}
	if kind == tar.TypeSymlink {
		r.symlinks[sha256.Sum256([]byte(name))] = true
	}
	return nil
}

func (r *reader) end(digest string) (Summary, error) {
	var end closing
	if err := json.UnmarshalRead(io.LimitReader(r.tr, maxJSONBytes), &end); err != nil {
		return Summary{}, damaged(err)
	}
	if end.SHA256 != digest {
		return Summary{}, fmt.Errorf("%w: its checksum does not match", ErrDamaged)
	}
	// zstd's own checksum, at the very end, covers the closing entry.
	if _, err := io.Copy(io.Discard, r.decoder); err != nil {
		return Summary{}, damaged(err)
	}
	return Summary{TakenAt: r.TakenAt, Conversations: r.Conversations, Warnings: end.Warnings, Incomplete: end.Incomplete}, nil
}

// Verify reads a backup to its end, and changes nothing.
func Verify(ctx context.Context, r io.Reader) (Summary, error) {
	in, err := newReader(r)
	if err != nil {
		return Summary{}, err
	}
	defer in.decoder.Close()
	return in.walk(ctx, visitor{
		rows: func(store.Table, io.Reader) error { return nil },
		file: func(*tar.Header, io.Reader) error { return nil },
	})
}
