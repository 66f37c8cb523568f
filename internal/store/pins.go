package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// The limits of one conversation's pinned notes.
const (
	MaxPins       = 20
	MaxPinBytes   = 2000
	maxLabelBytes = 40
)

// Why a note was not pinned or unpinned.
var (
	ErrBadPin   = errors.New("cannot pin this note")
	ErrPinsFull = fmt.Errorf("%d notes are pinned, which is the limit: unpin one, or merge two under one label", MaxPins)
	ErrNoPin    = errors.New("no pinned note has this label: list the notes to see theirs")
)

// Pin is a note that opens every successor session. Its label names it within the conversation.
type Pin struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// Check refuses a note that could not be kept word for word.
func (p Pin) Check() error {
	switch {
	case p.Label == "" || len(p.Label) > maxLabelBytes || strings.Trim(p.Label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "":
		return fmt.Errorf("%w: a label is 1 to %d of a-z, 0-9, - and _", ErrBadPin, maxLabelBytes)
	case strings.TrimSpace(p.Text) == "":
		return fmt.Errorf("%w: it is empty", ErrBadPin)
	case len(p.Text) > MaxPinBytes:
		return fmt.Errorf("%w: it is over %d bytes: shorten it, or put it in a file and pin the path", ErrBadPin, MaxPinBytes)
	case storableText(p.Text) != p.Text:
		return fmt.Errorf("%w: it must be UTF-8 text with no NUL", ErrBadPin)
	}
	return nil
}

// Editor is who changes a note: an operator, or the agent under one epoch.
type Editor int64

// ByOperator needs no lease. The session must be told of the change.
const ByOperator Editor = -1

// ByAgent makes a change only while the lease holds. The session knows of it already.
func ByAgent(lease Lease) Editor { return Editor(lease.Epoch) }

// pinSet is a conversation's notes, by label.
type pinSet map[string]string

// add replaces nothing. It passes over a note that is already there, so it can be repeated.
func (set pinSet) add(pins []Pin) error {
	for _, pin := range pins {
		if err := pin.Check(); err != nil {
			return err
		}
		if text, taken := set[pin.Label]; taken && text != pin.Text {
			return fmt.Errorf("two different notes have the label %s: unpin one of them", pin.Label)
		}
		set[pin.Label] = pin.Text
	}
	if len(set) > MaxPins {
		return fmt.Errorf("that makes %d pinned notes, and the limit is %d: unpin some", len(set), MaxPins)
	}
	return nil
}

// CheckPins says why some lists of notes cannot all be one conversation's.
func CheckPins(lists ...[]Pin) error { return pinSet{}.add(slices.Concat(lists...)) }

// Pins returns a conversation's notes in the order of their labels.
func (s *Store) Pins(ctx context.Context, conversationID int64) ([]Pin, error) {
	return list(ctx, s, `SELECT label, text FROM pins WHERE conversation_id = $1 ORDER BY label COLLATE "C"`,
		args{conversationID}, func(p *Pin) []any { return []any{&p.Label, &p.Text} })
}

// SetPin adds a note, or replaces the one that has its label.
func (s *Store) SetPin(ctx context.Context, conversationID int64, by Editor, pin Pin) error {
	if err := pin.Check(); err != nil {
		return err
	}
	return s.changePins(ctx, conversationID, by, func(set pinSet) error {
		if set[pin.Label] = pin.Text; len(set) > MaxPins {
			return ErrPinsFull
		}
		return nil
	})
}

// Unpin removes a note, or returns ErrNoPin.
func (s *Store) Unpin(ctx context.Context, conversationID int64, by Editor, label string) error {
	return s.changePins(ctx, conversationID, by, func(set pinSet) error {
		if _, pinned := set[label]; !pinned {
			return ErrNoPin
		}
		delete(set, label)
		return nil
	})
}

// AddPins adds all of another conversation's notes or, if CheckPins refuses them with its own, none.
func (s *Store) AddPins(ctx context.Context, conversationID int64, pins []Pin) error {
	if len(pins) == 0 {
		return nil
	}
	return s.changePins(ctx, conversationID, ByOperator, func(set pinSet) error { return set.add(pins) })
}

// changePins works under the conversation's row lock, so that the limit holds against another writer.
func (s *Store) changePins(ctx context.Context, conversationID int64, by Editor, change func(pinSet) error) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if by != ByOperator {
			if _, err := tx.Exec(ctx, `SELECT hold_lease($1, $2)`, conversationID, int64(by)); err != nil {
				return leaseError(err)
			}
		}
		locked, err := tx.Exec(ctx, `UPDATE conversations SET pins_told_to = CASE WHEN $2 THEN coalesce(pins_told_to, session_id) ELSE '' END
			WHERE id = $1`, conversationID, by != ByOperator)
		if err != nil {
			return err
		}
		if locked.RowsAffected() == 0 {
			return ErrNotFound
		}
		set := pinSet{}
		err = tx.QueryRow(ctx, `WITH old AS (DELETE FROM pins WHERE conversation_id = $1 RETURNING label, text)
			SELECT coalesce(json_object_agg(label, text), '{}') FROM old`, conversationID).Scan(&set)
		if err != nil {
			return err
		}
		if err := change(set); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `INSERT INTO pins (conversation_id, label, text) SELECT $1, key, value FROM json_each_text($2)`, conversationID, set)
		return err
	})
}
