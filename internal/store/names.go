package store

import (
	"cmp"
	"context"
)

// Name is a title or a tag that a person chose, and how far the transcript agrees.
type Name struct {
	Value string
	// Unwritten marks an operator's change that has not reached the transcript.
	Unwritten bool
	// InFile is what the transcript said at the cursor: the value that a CLI started since then has.
	InFile string
}

// Names are a conversation's title and tag.
type Names struct {
	Title, Tag Name
	// Generated is a title that no person chose. It is never written to a transcript.
	Generated string
	// Cursor is how far the transcript has been scanned for names.
	Cursor int64
	// Version rises with each change by an operator.
	Version int64
}

// ShownTitle is the title that people see: a person's beats a generated one.
func (n Names) ShownTitle() string { return cmp.Or(n.Title.Value, n.Generated) }

const (
	namesColumns    = `title, title_unwritten, file_title, tag, tag_unwritten, file_tag, generated_title, names_cursor, names_version`
	forgetFileNames = `file_title = '', file_tag = '', names_cursor = 0`
)

func (n *Names) fields() []any {
	return []any{
		&n.Title.Value, &n.Title.Unwritten, &n.Title.InFile, &n.Tag.Value, &n.Tag.Unwritten, &n.Tag.InFile,
		&n.Generated, &n.Cursor, &n.Version,
	}
}

// SetTitle is an operator's rename. An empty title clears the generated one too.
func (s *Store) SetTitle(ctx context.Context, name, title string) error {
	return s.setName(ctx, name, title, `title = $2, title_unwritten = true, generated_title = ''`)
}

// SetTag is an operator's change of tag.
func (s *Store) SetTag(ctx context.Context, name, tag string) error {
	return s.setName(ctx, name, tag, `tag = $2, tag_unwritten = true`)
}

func (s *Store) setName(ctx context.Context, name, value, change string) error {
	var id int64
	return s.row(ctx, `UPDATE conversations SET `+change+`, names_version = names_version + 1 WHERE name = $1 RETURNING id`,
		args{name, value}, &id)
}

// SaveNames stores names, unless an operator has changed one since they were read.
func (s *Store) SaveNames(ctx context.Context, lease Lease, n Names) (saved bool, err error) {
	err = s.fenced(ctx, lease, statement{
		`UPDATE conversations SET (` + namesColumns + `) = ($2, $3, $4, $5, $6, $7, $8, $9, $10)
		WHERE id = $1 AND names_version = $10 RETURNING true`,
		args{
			lease.ID, n.Title.Value, n.Title.Unwritten, n.Title.InFile, n.Tag.Value, n.Tag.Unwritten, n.Tag.InFile,
			n.Generated, n.Cursor, n.Version,
		},
		[]any{&saved},
	})
	return saved, err
}
