package telegram

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/retryafter"
)

// What Telegram lets a bot fetch and send.
const (
	maxDownloadBytes = 20 << 20
	maxUploadBytes   = 50 << 20
)

func tooLarge(limit int64) *channel.Failure {
	return &channel.Failure{Class: channel.Permanent, Detail: fmt.Sprintf("the file is over Telegram's limit for bots, %d MB", limit>>20)}
}

func (a *Adapter) incomingFile(attached file) channel.IncomingFile {
	return channel.IncomingFile{Name: attached.Name, Bytes: attached.Bytes, Open: func(ctx context.Context) (io.ReadCloser, error) {
		ctx, cancel := context.WithTimeout(ctx, transferLimit)
		body, err := a.download(ctx, attached)
		if err != nil {
			cancel()
			return nil, a.client.failure(err)
		}
		return &content{from: body, limit: maxDownloadBytes, close: func() error { defer cancel(); return body.Close() }}, nil
	}}
}

func (a *Adapter) download(ctx context.Context, attached file) (io.ReadCloser, error) {
	if attached.Bytes > maxDownloadBytes {
		return nil, tooLarge(maxDownloadBytes)
	}
	found, err := a.library.GetFile(ctx, &bot.GetFileParams{FileID: attached.ID})
	if err != nil {
		return nil, err
	}
	if !fs.ValidPath(found.FilePath) {
		return nil, &channel.Failure{Class: channel.Permanent, Detail: "the Bot API gave no path to download from, as happens with a server run with --local"}
	}
	link := a.library.FileDownloadLink(&models.File{FilePath: (&url.URL{Path: found.FilePath}).EscapedPath()})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	if err != nil {
		return nil, err
	}
	response, err := a.client.send(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	_ = response.Body.Close()
	// Here a 404 is about the file: getFile has just taken the token.
	class := channel.Permanent
	if response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError {
		class = channel.Transient
	}
	return nil, &channel.Failure{Class: class, Detail: "the download failed with HTTP " + response.Status, RetryAfter: retryafter.In(response.Header)}
}

// upload sends every file as a document, since Telegram would compress a photo.
func (a *Adapter) upload(ctx context.Context, to place, sent *channel.OutgoingFile) error {
	if sent.Bytes > maxUploadBytes {
		return tooLarge(maxUploadBytes)
	}
	ctx, cancel := context.WithTimeout(ctx, transferLimit)
	defer cancel()
	_, err := a.library.SendDocument(ctx, &bot.SendDocumentParams{
		ChatID: to.chat, MessageThreadID: to.topic,
		Document: &models.InputFileUpload{Filename: sent.Name, Data: &content{from: sent.Content, limit: maxUploadBytes}},
	})
	return err
}

// content is a file's bytes, up to a limit whatever its stated size. Its errors are classified.
type content struct {
	from        io.Reader
	limit, read int64
	close       func() error
}

func (c *content) Read(p []byte) (int, error) {
	n, err := c.from.Read(p)
	if c.read += int64(n); c.read > c.limit {
		return 0, tooLarge(c.limit)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, &channel.Failure{Class: channel.Transient, Detail: "read the file: " + err.Error()}
	}
	return n, err
}

func (c *content) Close() error { return c.close() }
