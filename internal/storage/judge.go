package storage

import (
	"fmt"

	"hubkeeper/internal/layout"
)

const (
	mountIt      = "mount the installation's storage there, or correct HUBKEEPER_DATA_DIR"
	orRecover    = "; if that storage is lost for good, run `hubkeeper recover`"
	orAdopt      = "; if this is the right directory all the same, run `hubkeeper recover --adopt`"
	pairThem     = "set DATABASE_URL to its database, or unset that if it has a private one; or correct HUBKEEPER_DATA_DIR"
	nameDatabase = "set DATABASE_URL to its database; if that is lost, `hubkeeper restore` a backup into an empty directory"
)

// Refusal says why a data directory and a database do not belong together.
type Refusal struct{ Problem, Remedy string }

func (r *Refusal) Error() string { return r.Problem + ": " + r.Remedy }

func (s sight) refuse(why, remedy string) error {
	return &Refusal{fmt.Sprintf("the data directory %s is not this installation's (%s)", s.data, why), remedy}
}

func (s sight) isMarked() bool { return s.mark != layout.Mark{} }

func (s sight) isBlank() bool { return !s.hasCluster && !s.isMarked() && len(s.folders) == 0 }

func (s sight) isForeign() bool {
	return s.isMarked() && s.mark.Installation != s.database.Mark.Installation
}

// judge returns nil if the directory has the database's mark, or may be given it.
func (s sight) judge() error {
	expected := s.database
	remedy := mountIt + orRecover
	if len(s.folders) > 0 {
		remedy = mountIt + orAdopt
	}
	switch {
	case s.isForeign():
		return s.refuse(expected.Mark.Mismatch(s.mark), pairThem)
	case s.isMarked() && s.mark == expected.Mark:
		return nil
	case s.isMarked(), expected.Marked:
		return s.refuse(expected.Mark.Mismatch(s.mark), remedy)

	// No directory has been marked yet: this is a first start, or the first of a release that marks.
	case len(expected.Dirs) > 0 && 2*s.present > len(expected.Dirs):
		return nil // A few folders prove nothing: an earlier release made them on any disk.
	case len(expected.Dirs) > 0:
		return s.refuse(fmt.Sprintf("it has the folders of %d of the %d conversations that were looked for", s.present, len(expected.Dirs)), remedy)
	case 2*expected.Known > len(s.folders):
		return nil
	case len(s.folders) > 0:
		return s.refuse("it holds conversations that the database does not know", pairThem+orAdopt)
	case s.external && s.hasCluster:
		return s.refuse("it has a private database, and DATABASE_URL names another", pairThem+orAdopt)
	default:
		return nil // Neither has anything to lose.
	}
}

// judgeBeforeInitdb keeps a new private database out of a directory that has been used with another.
func (s sight) judgeBeforeInitdb() error {
	if s.hasCluster || s.isBlank() {
		return nil
	}
	return &Refusal{fmt.Sprintf("the data directory %s belongs to an installation, but has no private database and DATABASE_URL is not set", s.data), nameDatabase}
}
