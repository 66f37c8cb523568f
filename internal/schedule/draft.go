package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"hubkeeper/internal/inbound"
	"hubkeeper/internal/store"
)

const (
	defaultGrace        = time.Hour
	maxGrace            = 24 * time.Hour
	defaultCheckTimeout = time.Minute
	maxCheckTimeout     = 10 * time.Minute
	maxTextBytes        = 16 << 10
)

// Draft is a schedule as someone asks for it.
type Draft struct {
	Name         string `json:"name"`
	Conversation string `json:"conversation"`
	Spec         string `json:"spec"`
	Zone         string `json:"zone,omitzero"`
	Text         string `json:"text"`
	Fresh        bool   `json:"fresh,omitzero"`
	// To is where the reply goes, if not to the conversation's own audience.
	To           string `json:"to,omitzero"`
	Grace        string `json:"grace,omitzero"`
	Check        string `json:"check,omitzero"`
	CheckTimeout string `json:"check_timeout,omitzero"`
}

// CheckName says why name cannot be a schedule's.
func CheckName(name string) error {
	if store.CheckName(name) != nil {
		return fmt.Errorf("bad schedule name %.80q: use 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit", name)
	}
	return nil
}

// Resolve checks a draft and fills in its defaults. Every error is the draft's fault.
func (d Draft) Resolve(now time.Time) (store.Schedule, Spec, error) {
	spec, err := Parse(d.Spec, d.Zone, now)
	if err != nil {
		return store.Schedule{}, spec, err
	}
	first, pastErr := spec.First(now)
	to, toErr := d.destination()
	grace, graceErr := bounded("the grace", d.Grace, defaultGrace, maxGrace)
	timeout, timeoutErr := bounded("the check's timeout", d.CheckTimeout, defaultCheckTimeout, maxCheckTimeout)
	return store.Schedule{
		Name: d.Name, Conversation: d.Conversation, Spec: spec.Text, Zone: spec.Zone.String(), Text: d.Text, Fresh: d.Fresh,
		Destination: to, Grace: grace, Check: store.Check{Command: d.Check, Timeout: timeout}, NextAt: &first,
	}, spec, cmp.Or(CheckName(d.Name), store.CheckName(d.Conversation), pastErr, d.checkTexts(), toErr, graceErr, timeoutErr)
}

func (d Draft) checkTexts() error {
	switch {
	case strings.TrimSpace(d.Text) == "":
		return errors.New("the text is empty: say what the agent is to do")
	case len(d.Text) > maxTextBytes, len(d.Check) > maxTextBytes:
		return fmt.Errorf("the text and the check are at most %d KiB each: put more in a file in the workspace", maxTextBytes>>10)
	default:
		return nil
	}
}

// destination takes a chat, the webhook, or a conversation's name, with or without its scheme.
func (d Draft) destination() (store.Destination, error) {
	name, _ := store.Destination(d.To).Conversation()
	if d.To == "" || name == d.Conversation {
		return "", nil
	}
	if to := store.Destination(d.To); to == store.ToWebhook || inbound.CheckDefault(to) == nil {
		return to, nil
	}
	if store.CheckName(name) != nil {
		return "", fmt.Errorf("bad destination %.80q: name a conversation, a chat such as telegram:123 or slack:C123, or %s", d.To, store.ToWebhook)
	}
	return store.ToConversation(name), nil
}

func bounded(what, text string, fallback, most time.Duration) (time.Duration, error) {
	if text == "" {
		return fallback, nil
	}
	d, err := wholeSeconds(text)
	if err != nil || d > most {
		return 0, fmt.Errorf("%s is a duration from 1s to %s, not %.40q", what, most, text)
	}
	return d, nil
}

// Resume undoes a pause. What fell in it is not made up for, apart from a one-off that is within its grace or an agent's.
func Resume(ctx context.Context, st *store.Store, s store.Schedule) error {
	now := time.Now()
	spec, err := Parse(s.Spec, s.Zone, now)
	if err != nil {
		return err
	}
	if spec.Repeats() && s.NextAt != nil && s.NextAt.Before(now) {
		_, *s.NextAt = spec.CatchUp(*s.NextAt, now, 0)
	}
	return st.ResumeSchedule(ctx, s.ID, s.NextAt)
}
