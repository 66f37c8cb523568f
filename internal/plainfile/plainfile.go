// Package plainfile gives random access to the text of a transcript that may be compressed, or in UTF-16.
package plainfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"hubkeeper/internal/plaintext"
)

const (
	// unpackedLimit bounds the temporary file that a compressed transcript becomes.
	unpackedLimit = 4 << 30
	// windowLimit bounds memory. It is also the most that the zstd command accepts unasked.
	windowLimit = 128 << 20
)

// Open returns a regular file's contents as uncompressed UTF-8, and their size.
func Open(path string) (*os.File, int64, error) {
	// Opening a FIFO would wait for a writer.
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, errors.New("not a regular file: name one session's .jsonl or .jsonl.zst")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	return Of(file, info.Size())
}

// Of is Open for a file that is open. It returns that file, or else closes it.
func Of(file *os.File, size int64) (*os.File, int64, error) {
	magic := make([]byte, 4)
	_, _ = file.ReadAt(magic, 0) // A shorter file has none, and a fault shows at the next read.
	switch {
	case bytes.Equal(magic, []byte("\x28\xb5\x2f\xfd")):
		defer file.Close()
		decoder, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(windowLimit))
		if err != nil {
			return nil, 0, err
		}
		defer decoder.Close()
		return unpack(decoder)
	case bytes.HasPrefix(magic, []byte("\xff\xfe")), bytes.HasPrefix(magic, []byte("\xfe\xff")):
		defer file.Close()
		return unpack(plaintext.Decode(file))
	}
	return file, size, nil
}

// unpack copies to a temporary file, as finding the live branch takes more than one pass.
func unpack(contents io.Reader) (*os.File, int64, error) {
	file, err := Scratch()
	if err != nil {
		return nil, 0, err
	}
	size, err := io.Copy(file, io.LimitReader(contents, unpackedLimit+1))
	if size > unpackedLimit {
		err = fmt.Errorf("it is over the limit of %d GiB", unpackedLimit>>30)
	}
	if err != nil {
		return nil, 0, errors.Join(fmt.Errorf("unpack it: %w", err), file.Close())
	}
	return file, size, nil
}

// Scratch returns a temporary file that has no name, so that not even a kill leaves it behind.
func Scratch() (*os.File, error) {
	file, err := os.CreateTemp("", "hubkeeper")
	if err != nil {
		return nil, fmt.Errorf("make a temporary file (TMPDIR says where): %w", err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
