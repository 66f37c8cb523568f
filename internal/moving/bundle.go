package moving

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/treetar"
)

const bufferBytes = 64 << 10

// Writer makes a bundle.
type Writer struct {
	buffer *bufio.Writer
	tar    *tar.Writer
}

// NewWriter writes to w. What it wrote is a bundle only after Finish.
func NewWriter(w io.Writer) *Writer {
	buffer := bufio.NewWriterSize(w, bufferBytes)
	return &Writer{buffer, tar.NewWriter(buffer)}
}

// File adds the first size bytes of content.
func (w *Writer) File(name string, content io.ReaderAt, size int64) error {
	if err := w.tar.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: size, Mode: 0o600, ModTime: time.Now()}); err != nil {
		return err
	}
	_, err := io.CopyN(w.tar, io.NewSectionReader(content, 0, size), size)
	return err
}

// Tree adds root under another name, as treetar.Pack does.
func (w *Writer) Tree(ctx context.Context, dir *agentfs.Dir, root, as string, skip func(string) bool) error {
	return treetar.Pack(ctx, w.tar, dir, root, as, skip)
}

// Finish ends the bundle with its manifest.
func (w *Writer) Finish(m Manifest) error {
	text, err := json.Marshal(m, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	text = append(text, '\n')
	if err := w.File(ManifestFile, bytes.NewReader(text), int64(len(text))); err != nil {
		return err
	}
	return errors.Join(w.tar.Close(), w.buffer.Flush())
}

// Stream runs write as its output is read. Closing the stream waits for write, and returns its own failure, if it had one.
func Stream(write func(io.Writer) error) io.ReadCloser {
	reader, writer := io.Pipe()
	s := &stream{PipeReader: reader, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		s.err = write(writer)
		writer.CloseWithError(s.err)
	}()
	return s
}

type stream struct {
	*io.PipeReader
	done chan struct{}
	err  error
}

func (s *stream) Close() error {
	_ = s.PipeReader.Close() // It cannot fail.
	if <-s.done; errors.Is(s.err, io.ErrClosedPipe) {
		return nil
	}
	return s.err
}

// IsBundle tells a bundle from a bare transcript.
func IsBundle(upload io.ReaderAt, size int64) bool {
	_, err := tar.NewReader(io.NewSectionReader(upload, 0, size)).Next()
	return err == nil
}

// Unpack fills an empty folder from a bundle. Nothing is durable until treetar.Sync.
func Unpack(ctx context.Context, bundle io.Reader, dir *agentfs.Dir) (Manifest, error) {
	in := tar.NewReader(bufio.NewReaderSize(bundle, bufferBytes))
	for last := ""; ctx.Err() == nil; {
		header, err := in.Next()
		if errors.Is(err, io.EOF) && last == ManifestFile {
			return ReadManifest(dir)
		}
		if err == nil {
			last, err = header.Name, unpackEntry(dir, header, in)
		}
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return Manifest{}, fmt.Errorf("%w: it was cut short, or does not end with %s", ErrBad, ManifestFile)
		case errors.Is(err, tar.ErrHeader), errors.Is(err, treetar.ErrUnsafe):
			return Manifest{}, fmt.Errorf("%w: %w", ErrBad, err)
		case err != nil:
			return Manifest{}, err
		}
	}
	return Manifest{}, ctx.Err()
}

func unpackEntry(dir *agentfs.Dir, header *tar.Header, content io.Reader) error {
	name := strings.TrimSuffix(header.Name, "/")
	if err := treetar.CheckName(name); err != nil {
		return err
	}
	part, _, within := strings.Cut(name, "/")
	isFile := slices.Contains(files, name) && header.Typeflag == tar.TypeReg
	if inFolder := slices.Contains(folders, part) && (within || header.Typeflag == tar.TypeDir); !isFile && !inFolder {
		return fmt.Errorf("%w: %.200q is none of its files or folders", ErrBad, name)
	}
	for record := range header.PAXRecords {
		// Its holes would be written out, far past any limit on the upload.
		if strings.HasPrefix(record, "GNU.sparse.") {
			return fmt.Errorf("%w: %.200q is packed as a sparse file: pack it whole", ErrBad, name)
		}
	}
	return treetar.Unpack(dir, name, header, content)
}
