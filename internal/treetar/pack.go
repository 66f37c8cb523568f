// Package treetar packs a tree that an agent can write into a tar, and unpacks one.
// Symlinks travel as symlinks, and neither direction ever goes through one.
package treetar

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"hubkeeper/internal/agentfs"
)

// wholeFileBytes is the size up to which a file is read before its header is written, so that the two always agree.
const wholeFileBytes = 1 << 20

// LeftOutError means that all else was packed, and the tar is sound: these could not be read, or lie deeper than a path can name.
type LeftOutError struct {
	Count int
	// First is the name in the tar that the first of them would have had.
	First string
}

func (e *LeftOutError) Error() string {
	return fmt.Sprintf("%d files or folders cannot be read, the first being %q", e.Count, e.First)
}

// Pack writes root ("." for all of dir) and what is under it, in the order of their names: folders, regular files and
// symlinks, but no FIFO, socket or device. In the tar, prefix stands in place of root; if it is empty, root itself gets no entry.
// skip, which may be nil, is given paths in dir, and leaves out a whole folder at once.
//
// What vanishes meanwhile, or was never there, is passed over. A file that grows is cut at the size that it had when
// it was opened. One of over 1 MiB that shrinks is filled up to that size with zeros.
func Pack(ctx context.Context, tw *tar.Writer, dir *agentfs.Dir, root, prefix string, skip func(name string) bool) error {
	root = path.Clean(root)
	if err := CheckName(root); err != nil {
		return err
	}
	p := packer{tw: tw, skip: skip}
	parent, err := descend(dir, path.Dir(root), false)
	if err == nil {
		defer parent.Close()
		err = p.pack(ctx, parent, root, prefix)
	} else {
		err = p.excuse(err, prefix)
	}
	if err == nil && p.leftOut.Count > 0 {
		return &p.leftOut
	}
	return err
}

type packer struct {
	tw      *tar.Writer
	skip    func(name string) bool
	buffer  bytes.Buffer
	leftOut LeftOutError
}

// excuse forgives a failure to open what the agent has removed, swapped or locked.
func (p *packer) excuse(err error, as string) error {
	switch {
	case errors.Is(err, fs.ErrPermission), errors.Is(err, unix.ENAMETOOLONG):
		if p.leftOut.Count++; p.leftOut.Count == 1 {
			p.leftOut.First = as
		}
		return nil
	case isGone(err):
		return nil
	}
	return fmt.Errorf("pack %q: %w", as, err)
}

func (p *packer) pack(ctx context.Context, parent *os.File, name, as string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if p.skip != nil && p.skip(name) {
		return nil
	}
	if len(as) >= unix.PathMax {
		return p.excuse(unix.ENAMETOOLONG, as)
	}
	var named unix.Stat_t
	if err := unix.Fstatat(int(parent.Fd()), path.Base(name), &named, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return p.excuse(err, as)
	}
	switch named.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		return p.packLink(parent, path.Base(name), as)
	case unix.S_IFREG, unix.S_IFDIR:
		return p.packOpened(ctx, parent, name, as)
	}
	return nil
}

func (p *packer) packLink(parent *os.File, base, as string) error {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(int(parent.Fd()), base, target[:])
	if err != nil {
		return p.excuse(err, as)
	}
	return p.tw.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: as, Linkname: string(target[:n]), Mode: int64(fs.ModePerm)})
}

// packOpened goes by what it has opened, which the agent may have swapped since it was looked at.
func (p *packer) packOpened(ctx context.Context, parent *os.File, name, as string) error {
	file, err := openIn(parent, path.Base(name), unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return p.excuse(err, as)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: as, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch {
	case info.Mode().IsRegular():
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		return p.packFile(ctx, file, header)
	case !info.IsDir():
		return nil
	case as != "":
		header.Typeflag, header.Name = tar.TypeDir, as+"/"
		if err := p.tw.WriteHeader(header); err != nil {
			return err
		}
	}
	children, err := file.Readdirnames(-1)
	if err != nil {
		return p.excuse(err, as)
	}
	slices.Sort(children)
	for _, child := range children {
		if err := p.pack(ctx, file, path.Join(name, child), path.Join(as, child)); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) packFile(ctx context.Context, file *os.File, header *tar.Header) error {
	for left, first := header.Size, true; first || left > 0; first = false {
		want := min(left, wholeFileBytes)
		p.buffer.Reset()
		got, err := p.buffer.ReadFrom(io.LimitReader(file, want))
		if err := errors.Join(err, ctx.Err()); err != nil {
			return fmt.Errorf("pack %q: %w", header.Name, err)
		}
		left -= want
		switch {
		case got == want:
		case first:
			header.Size, left = got, 0
		default:
			p.buffer.Write(make([]byte, want-got))
		}
		if first {
			if err := p.tw.WriteHeader(header); err != nil {
				return err
			}
		}
		if _, err := p.buffer.WriteTo(p.tw); err != nil {
			return err
		}
	}
	return nil
}
