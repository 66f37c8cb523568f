package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"hubkeeper/internal/api"
	"hubkeeper/internal/chaos/check"
	"hubkeeper/internal/client"
)

// senderPatience is short, so that a frozen host thaws to requests that another has served since.
const senderPatience = 1500 * time.Millisecond

// user is the people of one conversation. Each call goes to any host, and is repeated until one acknowledges it.
type user struct {
	*conversation
	hosts []*host
	clock *clock
	seen  *check.Observed
}

// call does not repeat what a host refuses for good.
func (u user) call(ctx context.Context, what string, try func(*client.Client) error) error {
	var refused error
	err := retry(ctx, func() error {
		err := try(u.hosts[rand.IntN(len(u.hosts))].api)
		if refusal, ok := errors.AsType[*client.Refusal](err); ok && refusal.Status != http.StatusServiceUnavailable {
			refused, err = fmt.Errorf("status %d: %w", refusal.Status, err), nil
		}
		return err
	})
	if err = errors.Join(err, refused); err != nil {
		return fmt.Errorf("%s in %s: %w", what, u.name, err)
	}
	return nil
}

// send gets a few messages ahead of their endings, and no more: a long queue would be answered in one turn.
func (u user) send(ctx context.Context, planEnd time.Duration) error {
	accepted := make(chan check.Sent, 2)
	return together(func() error {
		defer close(accepted)
		defer u.clock.expect(u.name, planEnd)
		for _, m := range u.messages {
			u.clock.expect(u.name, m.at)
			u.clock.await(ctx, m.at)
			last := u.clock.ended.Load()
			var posted api.Message
			err := u.call(ctx, "send "+m.mark, func(host *client.Client) (err error) {
				ctx, cancel := context.WithTimeout(ctx, senderPatience)
				defer cancel()
				posted, err = host.PostAs(ctx, u.name, api.NewMessage{Text: m.text, Agent: u.name}, m.mark, 0)
				return err
			})
			if err != nil {
				return err
			}
			accepted <- check.Sent{Mark: m.mark, Text: m.text, ID: posted.ID}
			if last {
				break
			}
		}
		return nil
	}, func() (err error) {
		for sent := range accepted {
			if err == nil {
				sent.Told, err = u.awaitEnding(ctx, sent)
			}
			u.seen.Sent = append(u.seen.Sent, sent)
		}
		return err
	})
}

func (u user) awaitEnding(ctx context.Context, sent check.Sent) (ending check.Ending, err error) {
	err = u.call(ctx, "await "+sent.Mark, func(host *client.Client) error {
		ctx, cancel := context.WithTimeout(ctx, senderPatience)
		defer cancel()
		m, err := host.Message(ctx, sent.ID, senderPatience/2)
		if err == nil && !m.Status.Ended() {
			return fmt.Errorf("it is %s (%s)", m.Status, m.Notice)
		}
		ending = check.Ending{Status: string(m.Status), Reply: m.Reply, Error: m.Error}
		return err
	})
	return ending, err
}

// edit waits out a frozen host, because an edit has no key: one that was given up could land after the next.
func (u user) edit(ctx context.Context) error {
	for _, e := range u.edits {
		if u.clock.ended.Load() {
			break
		}
		u.clock.await(ctx, e.at)
		done := check.Edit{Field: e.field, Value: e.value, Began: time.Now()}
		if len(u.seen.Edits) > 0 {
			err := u.call(ctx, "read "+string(e.field), func(host *client.Client) (err error) {
				done.Found, err = u.read(ctx, host, e.field)
				return err
			})
			if err != nil {
				return err
			}
		}
		if err := u.call(ctx, "set "+string(e.field), func(host *client.Client) error { return u.write(ctx, host, e) }); err != nil {
			return err
		}
		done.Ended = time.Now()
		u.seen.Edits = append(u.seen.Edits, done)
	}
	return nil
}

func (u user) read(ctx context.Context, host *client.Client, field check.Field) (string, error) {
	if field == check.Title || field == check.Tag {
		c, err := host.Conversation(ctx, u.name)
		return map[check.Field]string{check.Title: c.Title, check.Tag: c.Tag}[field], err
	}
	pins, err := host.Pins(ctx, u.name)
	for _, pin := range pins.Items {
		if pin.Label == string(field) {
			return pin.Text, err
		}
	}
	return "", err
}

func (u user) write(ctx context.Context, host *client.Client, e edit) (err error) {
	switch {
	case e.field == check.Title:
		_, err = host.Rename(ctx, u.name, api.NameChange{Title: &e.value})
	case e.field == check.Tag:
		_, err = host.Rename(ctx, u.name, api.NameChange{Tag: &e.value})
	case e.value != "":
		_, err = host.SetPin(ctx, u.name, u.name, api.Pin{Label: string(e.field), Text: e.value})
	default:
		_, err = host.Unpin(ctx, u.name, string(e.field))
		if refusal, ok := errors.AsType[*client.Refusal](err); ok && refusal.Status == http.StatusNotFound {
			return nil // It was not pinned, or an earlier try got through.
		}
	}
	return err
}

func (u user) putToSleep(ctx context.Context) error {
	return u.call(ctx, "stop", func(host *client.Client) error {
		_, err := host.Stop(ctx, u.name)
		return err
	})
}
