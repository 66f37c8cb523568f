package rotate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"hubkeeper/internal/store"
)

// Import makes a copy of a transcript the conversation's session. A session that it had ends as a generation.
func (r *Rotator) Import(ctx context.Context, subject Subject, transcript io.ReaderAt, size int64) error {
	sessionID, err := r.Provider.Identify(transcript, size)
	if err != nil {
		return err
	}
	conversation, err := r.Store.Conversation(ctx, subject.Lease.Name)
	if err != nil {
		return err
	}
	past, err := r.Store.Rotations(ctx, conversation.ID)
	if err != nil {
		return err
	}
	if conversation.Session.ID == sessionID || slices.ContainsFunc(past, func(p store.Rotation) bool { return p.SessionID == sessionID }) {
		return fmt.Errorf("%s already has the session %s: import it under another name", conversation.Name, sessionID)
	}
	copyIn := func() error { return r.copyIn(ctx, subject, sessionID, transcript, size) }
	if conversation.Session.ID != "" {
		err = r.replace(ctx, subject, store.ReasonImport, sessionID, store.Successor{Origin: store.OriginImported}, copyIn)
	} else if err = copyIn(); err == nil {
		err = r.Store.AdoptSession(ctx, subject.Lease, sessionID)
	}
	if err != nil {
		return err
	}
	_, err = r.AbsorbNames(ctx, subject)
	return err
}

// copyIn takes an id that no generation in the home has, so a file of that id is left from a copy that was cut short.
func (r *Rotator) copyIn(ctx context.Context, subject Subject, sessionID string, transcript io.ReaderAt, size int64) error {
	if err := r.Provider.Unseed(ctx, subject.Site, sessionID); err != nil {
		return err
	}
	return r.Provider.Import(ctx, subject.Site, sessionID, transcript, size)
}

// replace is a rotation whose successor is copied in, not seeded.
func (r *Rotator) replace(ctx context.Context, subject Subject, reason store.Reason, sessionID string, next store.Successor, copyIn func() error) error {
	end, err := r.plan(ctx, subject, reason, sessionID)
	if err != nil {
		return err
	}
	defer end.close()
	resumable, err := end.resumable()
	if resumable {
		err = r.summarise(end.Generation, end.transcript, nil)
	}
	if err == nil {
		err = copyIn()
	}
	if err != nil {
		return errors.Join(err, r.Undo(ctx, subject))
	}
	return r.Store.Switch(ctx, subject.Lease, end.Rotation, next)
}
