// Package webhook sends and verifies Standard Webhooks.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/retryafter"
)

const (
	// sendTimeout is the longest that the specification recommends.
	sendTimeout = 30 * time.Second
	// maxDrained is how much of an answer is read, so that its connection can be used again.
	maxDrained = 64 << 10
)

// Payload is the body of a webhook that we send.
type Payload struct {
	// Type is "message." and the kind of post.
	Type         string    `json:"type"`
	Timestamp    time.Time `json:"timestamp"`
	Conversation string    `json:"conversation"`
	Answers      []string  `json:"answers"`
	Text         string    `json:"text"`
	File         *File     `json:"file,omitempty"`
}

// File says where in the API a file that an agent sent can be fetched.
type File struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
	Path  string `json:"path"`
}

// Sender is the channel.Sender for one endpoint.
type Sender struct {
	endpoint string
	signer   *standardwebhooks.Webhook
	client   *http.Client
}

// NewSender checks its settings, and contacts nothing. An endpoint can hold a token, so no error shows it.
func NewSender(endpoint, secret string, transport http.RoundTripper) (*Sender, error) {
	if parsed, err := url.Parse(endpoint); err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return nil, errors.New("HUBKEEPER_WEBHOOK_URL takes an http:// or https:// URL")
	}
	if secret == "" {
		return nil, errors.New("HUBKEEPER_WEBHOOK_URL needs HUBKEEPER_WEBHOOK_SECRET to sign with. " + howToMakeOne)
	}
	key, err := keyOf(secret)
	if err != nil {
		return nil, fmt.Errorf("HUBKEEPER_WEBHOOK_SECRET %w", err)
	}
	signer, err := standardwebhooks.NewWebhookRaw(key)
	if err != nil {
		return nil, err
	}
	return &Sender{endpoint, signer, &http.Client{
		Transport: transport, Timeout: sendTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Name implements channel.Sender.
func (*Sender) Name() channel.Name { return channel.Webhook }

// Split implements channel.Sender. A program wants a reply whole.
func (*Sender) Split(markdown string) []string { return []string{markdown} }

// Send implements channel.Sender. Every address leads to the one endpoint.
func (s *Sender) Send(ctx context.Context, _ channel.Address, message channel.Outgoing) error {
	request, err := s.request(ctx, message)
	if err != nil {
		return &channel.Failure{Class: channel.Permanent, Detail: "cannot make the webhook: " + err.Error()}
	}
	response, err := s.client.Do(request)
	if err != nil {
		return channel.TransportFailure(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxDrained) // The status is the whole answer.
	if response.StatusCode/100 == 2 {
		return nil
	}
	return refusal(response)
}

func (s *Sender) request(ctx context.Context, message channel.Outgoing) (*http.Request, error) {
	payload := Payload{
		Type: "message." + message.Kind, Timestamp: message.CreatedAt.UTC(), Conversation: message.Conversation,
		Answers: message.Answers, Text: message.Text,
	}
	if file := message.File; file != nil {
		payload.File = &File{Name: file.Name, Bytes: file.Bytes, Path: "/v1/posts/" + file.PostID + "/file"}
	}
	body, err := json.Marshal(payload, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.endpoint, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := s.signer.Sign(message.ID, now, body)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "hubkeeper")
	request.Header.Set(standardwebhooks.HeaderWebhookID, message.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, err
}

// refusal follows the specification, which retries every status but 410. The exception is a status that faults this very
// body, which would hold up every later one. The endpoint's own words are left out, since they could repeat its URL.
func refusal(response *http.Response) *channel.Failure {
	status := response.StatusCode
	failure := &channel.Failure{
		Class: channel.Transient, RetryAfter: retryafter.In(response.Header),
		Detail: fmt.Sprint("the endpoint answered ", status, " ", http.StatusText(status)),
	}
	switch {
	case status == http.StatusGone, status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge,
		status == http.StatusUnprocessableEntity:
		failure.Class = channel.Permanent
	case status == http.StatusUnauthorized:
		failure.Class = channel.Revoked
		failure.Detail += ": check that it has the same HUBKEEPER_WEBHOOK_SECRET"
	case status == http.StatusGatewayTimeout:
		failure.Class = channel.OutcomeUnknown
	case status/100 == 3:
		failure.Detail += ": redirects are not followed, so update HUBKEEPER_WEBHOOK_URL"
	}
	return failure
}
