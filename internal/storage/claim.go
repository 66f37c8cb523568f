package storage

import (
	"context"
	"fmt"

	"hubkeeper/internal/layout"
	"hubkeeper/internal/store"
)

// Inspect returns a *Refusal if the directory is not that of the database at url, and changes neither.
// external is false for the directory's private database. marked is false if the next start is to mark it.
func Inspect(ctx context.Context, data layout.Data, url string, external bool) (marked bool, err error) {
	s, err := look(ctx, data, url, external)
	if err == nil && s.judge() != nil {
		// Another host may have made the tables and the mark between the two readings.
		s, err = look(ctx, data, url, external)
	}
	if err != nil {
		return false, err
	}
	if err := s.judge(); err != nil || !s.isBlank() {
		return s.isMarked(), err
	}
	return false, requireMounted(data)
}

// DatabaseError means that the directory could not be judged, because the database could not be asked.
type DatabaseError struct{ Err error }

func (e DatabaseError) Error() string { return e.Err.Error() }

func (e DatabaseError) Unwrap() error { return e.Err }

func look(ctx context.Context, data layout.Data, url string, external bool) (sight, error) {
	s, err := list(data, external)
	if err != nil {
		return s, err
	}
	database, err := store.InspectStorage(ctx, url, s.folders)
	if err != nil {
		return s, DatabaseError{err}
	}
	return s.beside(database)
}

// InspectPrivate is what can be said of a directory, with no DATABASE_URL, while its database does not run.
func InspectPrivate(data layout.Data) (hasCluster bool, err error) {
	s, err := list(data, false)
	if err == nil {
		s, err = s.beside(store.Storage{})
	}
	if err != nil {
		return false, err
	}
	if s.isBlank() {
		return false, requireMounted(data)
	}
	return s.hasCluster, s.judgeBeforeInitdb()
}

// Claim marks the directory if need be, and returns it guarded by that mark. Its refusals are those of Inspect.
func Claim(ctx context.Context, records *store.Store, data layout.Data, external bool) (layout.Data, error) {
	s, err := list(data, external)
	if err != nil {
		return data, err
	}
	err = records.ClaimStorage(ctx, s.folders, func(database store.Storage) error {
		if s, err = s.beside(database); err != nil {
			return err
		}
		if err := s.judge(); err != nil || s.isMarked() {
			return err
		}
		return writeMark(data, database.Mark)
	})
	return data.Guarded(s.database.Mark), err
}

func writeMark(data layout.Data, mark layout.Mark) error {
	if err := data.WriteMark(mark); err != nil {
		return fmt.Errorf("cannot mark the data directory (%w): it must be this user's to write, and have room", err)
	}
	return nil
}
