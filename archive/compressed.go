package archive

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"hubkeeper/internal/agentfs"
)

// ErrDamaged means that a compressed file no longer gives the bytes that went into it.
var ErrDamaged = errors.New("the archived copy is damaged")

// Source writes what is to be archived. It may be called more than once.
type Source func(io.Writer) error

// Digest returns the SHA-256 of what source writes, in hex.
func Digest(ctx context.Context, source Source) (string, error) {
	return digestInto(ctx, io.Discard, source)
}

func digestInto(ctx context.Context, w io.Writer, source Source) (string, error) {
	sum := sha256.New()
	err := source(cancellable{ctx, io.MultiWriter(sum, w)})
	return hex.EncodeToString(sum.Sum(nil)), err
}

// Compress durably stores what source writes as name, and reads it back to be sure.
// It returns the digest of the uncompressed bytes, and the size on disk.
func Compress(ctx context.Context, dir *agentfs.Dir, name string, source Source) (digest string, size int64, err error) {
	err = dir.Publish(name, func(w io.Writer) error {
		// One thread leaves the other cores to agents. Base64 images gain only from entropy coding.
		encoder, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true))
		if err != nil {
			return err
		}
		digest, err = digestInto(ctx, encoder, source)
		return errors.Join(err, encoder.Close())
	})
	if err != nil {
		return "", 0, err
	}
	if err := Verify(ctx, dir, name, digest); err != nil {
		return "", 0, err
	}
	info, err := dir.Stat(name)
	if err != nil {
		return "", 0, err
	}
	return digest, info.Size(), nil
}

// Verify reads a compressed file through.
func Verify(ctx context.Context, dir *agentfs.Dir, name, digest string) error {
	content, err := Decompress(dir, name, digest)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(cancellable{ctx, io.Discard}, content)
	return err
}

// Decompress streams a compressed file. It ends in ErrDamaged, not io.EOF, unless the bytes have the digest.
func Decompress(dir *agentfs.Dir, name, digest string) (io.ReadCloser, error) {
	file, _, err := dir.OpenRegular(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &verifying{file: file, decoder: decoder, name: name, sum: sha256.New(), digest: digest}, nil
}

type verifying struct {
	file         *os.File
	decoder      *zstd.Decoder
	name, digest string
	sum          hash.Hash
}

func (v *verifying) Read(p []byte) (int, error) {
	n, err := v.decoder.Read(p)
	v.sum.Write(p[:n])
	switch {
	case errors.Is(err, io.EOF) && hex.EncodeToString(v.sum.Sum(nil)) != v.digest:
		return n, fmt.Errorf("%w: %s has another SHA-256 than was recorded", ErrDamaged, v.name)
	case err != nil && !errors.Is(err, io.EOF):
		return n, fmt.Errorf("%w: %s: %w", ErrDamaged, v.name, err)
	}
	return n, err
}

func (v *verifying) Close() error {
	v.decoder.Close()
	return v.file.Close()
}

// cancellable lets a shutdown cut a long copy short.
type cancellable struct {
	ctx context.Context
	io.Writer
}

func (c cancellable) Write(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Writer.Write(p)
}
