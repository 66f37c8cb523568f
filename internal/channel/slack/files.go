package slack

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	slackapi "github.com/slack-go/slack"

	"hubkeeper/internal/channel"
)

const maxRedirects = 5

func refusal(detail string) *channel.Failure {
	return &channel.Failure{Class: channel.Permanent, Detail: detail}
}

// upload takes three requests, and only the last shows the file to anyone.
func (a *Adapter) upload(ctx context.Context, to channel.Address, file *channel.OutgoingFile) error {
	if file.Bytes == 0 {
		return refusal("upload a file: Slack takes no empty file")
	}
	chat, err := a.chatForFiles(ctx, to.Chat)
	if err != nil {
		return harmless(a.failure("upload a file", err))
	}
	slot, err := a.api.GetUploadURLExternalContext(ctx, slackapi.GetUploadURLExternalParameters{FileName: file.Name, FileSize: int(file.Bytes)})
	if err != nil {
		return harmless(a.failure("upload a file", err))
	}
	if !a.mayGetToken(slot.UploadURL) {
		return refusal("upload a file: the address given for it is not Slack's")
	}
	if err := a.api.UploadToURL(ctx, slackapi.UploadToURLParameters{UploadURL: slot.UploadURL, Filename: file.Name, Reader: file.Content}); err != nil {
		return harmless(a.failure("upload a file", err))
	}
	shared, err := a.api.CompleteUploadExternalContext(ctx, slackapi.CompleteUploadExternalParameters{
		Files: []slackapi.FileSummary{{ID: slot.FileID}}, Channel: chat, ThreadTimestamp: to.Thread,
	})
	if err == nil && len(shared.Files) == 0 {
		err = errNotSlack
	}
	if err != nil {
		return a.failure("share a file", err)
	}
	return nil
}

// chatForFiles finds the direct chat for a person's id, which Slack takes in its place only for a text.
func (a *Adapter) chatForFiles(ctx context.Context, id string) (found string, err error) {
	if !strings.HasPrefix(id, "U") && !strings.HasPrefix(id, "W") {
		return id, nil
	}
	err = a.eachPage(ctx, "users.conversations", url.Values{"types": {"im"}}, func(p page) {
		for _, chat := range p.Chats {
			if chat.With == id {
				found = chat.ID
			}
		}
	})
	if found != "" {
		return found, nil
	}
	if err == nil {
		err = refusal("the bot has no direct chat with " + id + " yet: have them write to it, then retry")
	}
	return "", err
}

// mayGetToken guards the token: a file that is kept elsewhere has whatever address its sender chose.
func (a *Adapter) mayGetToken(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	if u.Scheme == a.settings.API.Scheme && strings.EqualFold(u.Host, a.settings.API.Host) {
		return true
	}
	return u.Scheme == "https" && (u.Host == "files.slack.com" || u.Host == "files.slack-gov.com")
}

func (a *Adapter) incomingFile(file sharedFile) channel.IncomingFile {
	return channel.IncomingFile{Name: cmp.Or(file.Name, file.ID), Bytes: file.Size, Open: func(ctx context.Context) (io.ReadCloser, error) {
		content, err := a.download(ctx, file)
		if err != nil {
			return nil, harmless(a.failure("fetch a file", err))
		}
		return content, nil
	}}
}

// download is not the library's, which gives no stream, and no error that can be classified.
func (a *Adapter) download(ctx context.Context, file sharedFile) (io.ReadCloser, error) {
	if file.Access == "check_file_info" { // In a channel shared with another company, an event gives only the id.
		details, _, _, err := a.api.GetFileInfoContext(ctx, file.ID, 0, 0)
		if err != nil {
			return nil, err
		}
		file.URL = details.URLPrivate
	}
	if !a.mayGetToken(file.URL) {
		return nil, refusal("it is deleted, or not kept by Slack")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, file.URL, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.settings.BotToken)
	response, err := (&http.Client{Transport: a.settings.Transport, CheckRedirect: a.checkFileRedirect}).Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	_ = response.Body.Close() // The status says it all.
	failure := statusFailure(response)
	if response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusTooManyRequests {
		failure.Class = channel.Permanent
	}
	return nil, failure
}

func (a *Adapter) checkFileRedirect(next *http.Request, earlier []*http.Request) error {
	switch {
	case next.URL.Query().Has("redir"): // The sign-in page, which would pass for the file.
		return refusal("Slack does not let the bot read it (the token needs the scope files:read)")
	case len(earlier) > maxRedirects:
		return refusal("too many redirects")
	case !a.mayGetToken(next.URL.String()):
		next.Header.Del("Authorization")
	}
	return nil
}
