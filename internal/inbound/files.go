package inbound

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/envelope"
	"hubkeeper/internal/files"
	"hubkeeper/internal/layout"
	"hubkeeper/internal/plaintext"
)

const (
	// fetchTimeout bounds how long one message's files hold up its chat or, on Telegram, all chats.
	fetchTimeout = 2 * time.Minute
	fetchTries   = 3
	fetchPause   = 200 * time.Millisecond
)

// attachments are those of a message's files that could be had, and the prompt's lines about the others.
type attachments struct {
	copies  []fetched
	missing string
}

type fetched struct {
	name    string
	content *os.File
	size    int64
}

func (a *attachments) fetchAll(ctx context.Context, data layout.Data, all []channel.IncomingFile) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	room := int64(files.MaxBytes)
	for _, file := range all[:min(len(all), files.MaxFiles)] {
		content, size, err := fetch(ctx, data, file, room)
		if err != nil {
			a.missing += missing(file.Name, err)
			continue
		}
		room -= size
		a.copies = append(a.copies, fetched{file.Name, content, size})
	}
	if more := len(all) - files.MaxFiles; more > 0 {
		a.missing += missing(all[files.MaxFiles].Name, fmt.Errorf("%w, and this had %d more", files.ErrTooMany, more))
	}
}

func (a *attachments) uploads() (uploads []files.Upload) {
	for _, file := range a.copies {
		uploads = append(uploads, files.Upload{Name: file.name, Content: io.NewSectionReader(file.content, 0, file.size)})
	}
	return uploads
}

func (a *attachments) close() {
	for _, file := range a.copies {
		_ = file.content.Close() // Nobody will read it.
	}
}

func missing(name string, why error) string {
	return "\n" + envelope.Heading("the attached file "+files.SafeName(name)+" did not arrive: "+unbracket.Replace(plaintext.Cut(why.Error(), 200)))
}

// fetch copies a file whole before a batch sees it, since one that breaks off would spoil the batch.
func fetch(ctx context.Context, data layout.Data, file channel.IncomingFile, room int64) (copied *os.File, size int64, err error) {
	if file.Bytes > room {
		return nil, 0, files.ErrTooLarge
	}
	if copied, err = data.Scratch(); layout.IsUnavailable(err) {
		return nil, 0, errors.New("the host could not reach its storage")
	} else if err != nil {
		return nil, 0, errors.New("the host has no room for it")
	}
	for try := 1; ; try++ {
		size, err = download(ctx, file, io.NewOffsetWriter(copied, 0), room)
		if err == nil {
			return copied, size, nil
		}
		failure := failureOf(err)
		passing := failure.Class == channel.Transient || failure.Class == channel.OutcomeUnknown
		if try == fetchTries || !passing || !pause(ctx, max(fetchPause, failure.RetryAfter)) {
			_ = copied.Close() // Nobody will read it.
			return nil, 0, err
		}
	}
}

func download(ctx context.Context, file channel.IncomingFile, to io.Writer, room int64) (int64, error) {
	content, err := file.Open(ctx)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	size, err := io.Copy(to, io.LimitReader(content, room+1))
	if err != nil {
		// An adapter vouches only for Open's error: this one could hold a URL, and so a token.
		return 0, errors.New("its download broke off")
	}
	if size > room {
		return 0, &channel.Failure{Class: channel.Permanent, Detail: files.ErrTooLarge.Error()}
	}
	return size, nil
}
