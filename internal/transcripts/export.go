package transcripts

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hubkeeper/archive"
	"hubkeeper/provider"
)

// unpackedLimit bounds the temporary file that a compressed transcript becomes.
const unpackedLimit = 4 << 30

var errFound = errors.New("found an entry")

// Export writes the transcript at path as markdown, by the first catalog that finds a conversation in it,
// and returns what it could not read. If none finds one, it writes nothing.
func Export(w io.Writer, catalogs []provider.Catalog, path string) (provider.Skipped, error) {
	file, size, err := openPlain(path)
	if err != nil {
		return provider.Skipped{}, fmt.Errorf("%s: %w", path, withoutPath(err))
	}
	defer file.Close()
	why := "no line is a message; a transcript has one JSON record on each line, with LF or CRLF between them"
	for _, catalog := range catalogs {
		transcript := &counted{Transcript: catalog.Read(file, size)}
		var (
			label    provider.Label
			labelErr error
			naming   sync.WaitGroup
		)
		// Each of the two reads the whole file.
		naming.Go(func() { label, labelErr = catalog.Label(path, transcript) })
		_, err := transcript.Entries(func(*provider.Entry) error { return errFound })
		naming.Wait()
		if err == nil {
			if transcript.skipped.Oversized > 0 {
				why = "no line is a message, unless one that is over the limit of " + provider.LineLimit
			}
			continue
		}
		if !errors.Is(err, errFound) {
			return provider.Skipped{}, err
		}
		if labelErr != nil {
			return provider.Skipped{}, labelErr
		}
		err = archive.WriteMarkdown(w, archive.Head{Title: label.Title, Tag: label.Tag, SessionID: label.ID}, transcript, nil)
		return transcript.skipped, err
	}
	if size == 0 {
		why = "the file is empty"
	}
	return provider.Skipped{}, fmt.Errorf("%s: %w: %s", path, provider.ErrNotTranscript, why)
}

// counted remembers what its last reading skipped.
type counted struct {
	provider.Transcript
	skipped provider.Skipped
}

func (c *counted) Entries(visit func(*provider.Entry) error) (skipped provider.Skipped, err error) {
	c.skipped, err = c.Transcript.Entries(visit)
	return c.skipped, err
}

// openPlain returns a file's contents as uncompressed UTF-8.
func openPlain(path string) (*os.File, int64, error) {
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
	magic := make([]byte, 4)
	_, _ = file.ReadAt(magic, 0) // A shorter file has none, and a fault shows at the next read.
	switch {
	case bytes.Equal(magic, []byte("\x28\xb5\x2f\xfd")):
		defer file.Close()
		decoder, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
		if err != nil {
			return nil, 0, err
		}
		defer decoder.Close()
		return unpack(decoder)
	case bytes.HasPrefix(magic, []byte("\xff\xfe")), bytes.HasPrefix(magic, []byte("\xfe\xff")):
		defer file.Close()
		return unpack(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	}
	return file, info.Size(), nil
}

// unpack copies to a temporary file, as finding the live branch takes more than one pass.
func unpack(contents io.Reader) (*os.File, int64, error) {
	file, err := archive.ScratchFile()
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
