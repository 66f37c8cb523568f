package telegram

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-telegram/bot/models"

	"hubkeeper/internal/channel"
)

const (
	// pollWait is how long the server holds a poll that has nothing to bring.
	pollWait = 25 * time.Second
	// An album comes as one update for each item, with no sign of its end. It is polled for again until it stops growing.
	albumPause     = time.Second
	maxAlbumPauses = 3
)

// Listen polls by itself. The library's loop confirms a batch once its handlers have started, and hides its failures.
// Here a poll confirms only what the inbox has accepted.
func (a *Adapter) Listen(ctx context.Context, inbox channel.Inbox) error {
	me, err := a.whoAmI(ctx)
	if err != nil {
		return a.client.failure(err)
	}
	// A first poll that returns at once shows health early. But it would do so beside another poller too.
	wait := time.Duration(0)
	if a.conflicted.Load() {
		wait = pollWait
	}
	var offset int64
	var albums albumWatch
	for ; ; wait = pollWait {
		updates, err := a.poll(ctx, offset, wait)
		if err != nil {
			failure := a.client.failure(err)
			if failure.Class == channel.Conflict {
				a.conflicted.Store(true)
			}
			return failure
		}
		a.conflicted.Store(false)
		ready := albums.ready(updates)
		if err := a.passOn(ctx, ready, me, inbox); err != nil {
			return err
		}
		// No sooner, or an inbox that takes nothing would be tried with no back-off, and look healthy.
		if len(ready) > 0 || len(updates) == 0 {
			inbox.Alive()
		}
		// This poll has confirmed the old offset. It is not kept, for after a quiet week the ids start anew, at random.
		offset = 0
		if len(ready) > 0 {
			offset = ready[len(ready)-1].ID + 1
		}
		if len(ready) < len(updates) {
			pause(ctx, albumPause)
		}
	}
}

// passOn keeps a group's change of id in its place among the messages.
func (a *Adapter) passOn(ctx context.Context, updates []update, me *models.User, inbox channel.Inbox) error {
	done := 0
	for i, u := range updates {
		from, to, moved := u.Message.move()
		if !moved && i < len(updates)-1 {
			continue
		}
		for _, incoming := range a.hear(updates[done:i+1], me) {
			if err := inbox.Accept(ctx, incoming); err != nil {
				return err
			}
		}
		if done = i + 1; moved {
			if err := inbox.Moved(ctx, from, to); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Adapter) whoAmI(ctx context.Context) (*models.User, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	return a.library.GetMe(ctx)
}

// poll confirms the updates before offset, and returns those that are left.
func (a *Adapter) poll(ctx context.Context, offset int64, wait time.Duration) ([]update, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+callLimit)
	defer cancel()
	form := url.Values{
		"offset": {strconv.FormatInt(offset, 10)}, "timeout": {strconv.Itoa(int(wait.Seconds()))}, "allowed_updates": {`["message"]`},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.base+"/bot"+a.token+"/getUpdates", strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	body, err := a.client.call(request)
	if err != nil {
		return nil, err
	}
	var batch struct {
		Result []update `json:"result"`
	}
	// A field of another type is left empty, and the rest is read: one odd update must not hold up all others.
	err = json.Unmarshal(body, &batch)
	_, oddField := errors.AsType[*json.UnmarshalTypeError](err)
	if err != nil && !oddField || batch.Result == nil || slices.ContainsFunc(batch.Result, func(u update) bool { return u.ID == 0 }) {
		return nil, &channel.Failure{Class: channel.Transient, Detail: "getUpdates answered with something other than updates"}
	}
	return batch.Result, nil
}

// albumWatch holds albums back while their items still arrive.
type albumWatch struct{ items, pauses int }

// ready returns all updates or, while albums grow, those before the first.
func (w *albumWatch) ready(updates []update) []update {
	first, items := 0, 0
	for i, u := range slices.Backward(updates) {
		if u.Message != nil && u.Message.Album != "" {
			first, items = i, items+1
		}
	}
	if items == 0 || items == w.items || w.pauses == maxAlbumPauses {
		*w = albumWatch{}
		return updates
	}
	w.items, w.pauses = items, w.pauses+1
	return updates[:first]
}

// pause reports whether it lasted its whole time.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
