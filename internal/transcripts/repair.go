package transcripts

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"hubkeeper/internal/progress"
)

// quietPeriod is how long a file must have stood unchanged. Repair waits for that, rather than refuse a fresh copy.
const quietPeriod = 2 * time.Second

// Outcome is what came of a session whose names the SDK could not see.
type Outcome string

// An Unrepairable name is one that no appended record would show.
const (
	Repaired     Outcome = "repaired"
	WouldRepair  Outcome = "would-repair"
	InUse        Outcome = "in-use"
	Unrepairable Outcome = "unrepairable"
	Failed       Outcome = "failed"
)

// Repair is the report on one such session.
type Repair struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Tag   string `json:"tag"`
	// SDKMisses holds "title", "tag" or both, as it was before the repair.
	SDKMisses []string `json:"sdk_misses"`
	Outcome   Outcome  `json:"outcome"`
	// Detail says why it was not repaired.
	Detail string `json:"detail,omitzero"`
	Path   string `json:"path"`
}

// inUseError says how someone else is using a session.
type inUseError string

func (e inUseError) Error() string { return string(e) }

const (
	errRunning  inUseError = "a CLI is running it"
	errOpen     inUseError = "a program has it open for writing"
	errChanging inUseError = "it is being written"
)

// Repair appends the names that the vendor's SDK cannot see, to the sessions that nobody is using.
func (f *Folder) Repair(dryRun bool, line *progress.Line) ([]Repair, error) {
	hidden := slices.DeleteFunc(slices.Clone(f.files), func(s surveyed) bool { return !s.TitleHidden && !s.TagHidden })
	line.Expect(len(hidden))
	if newest := slices.IndexFunc(hidden, func(s surveyed) bool { return len(s.Mend) > 0 }); newest >= 0 {
		time.Sleep(quietPeriod - max(0, time.Since(hidden[newest].File.ModTime())))
	}
	running, err := f.catalog.Running(f.dir)
	if err != nil {
		return nil, err
	}
	repairs := make([]Repair, len(hidden))
	for i, session := range hidden {
		repairs[i] = Repair{ID: session.ID, Title: session.Title, Tag: session.Tag, SDKMisses: session.missed(), Path: session.path}
		repairs[i].Outcome, repairs[i].Detail = session.repair(dryRun, slices.Contains(running, session.ID))
		line.Step()
	}
	return repairs, nil
}

func (s surveyed) repair(dryRun, running bool) (Outcome, string) {
	if len(s.Mend) == 0 {
		return Unrepairable, "the SDK shows a cleared title that stands near the file's start"
	}
	var err error = errRunning
	if !running {
		err = s.checkIdle()
	}
	if err == nil && !dryRun {
		err = s.appendMend()
	}
	_, inUse := errors.AsType[inUseError](err)
	switch {
	case inUse:
		return InUse, err.Error()
	case err != nil:
		return Failed, withoutPath(err).Error()
	case dryRun:
		return WouldRepair, ""
	default:
		return Repaired, ""
	}
}

// reopen opens the file only if it is as it was surveyed.
func (s surveyed) reopen(flag int) (*os.File, error) {
	file, err := os.OpenFile(s.path, flag|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	now, err := file.Stat()
	if err == nil && (!os.SameFile(now, s.File) || now.Size() != s.File.Size() || !now.ModTime().Equal(s.File.ModTime())) {
		err = errChanging
	}
	if err != nil {
		_ = file.Close() // Nothing was written.
		return nil, err
	}
	return file, nil
}

func (s surveyed) checkIdle() error {
	file, err := s.reopen(os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	// The kernel refuses a read lease while anyone has the file open for writing. Closing gives the lease back.
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK); errors.Is(err, unix.EAGAIN) {
		return errOpen
	}
	return nil
}

// appendMend writes in place, which keeps the owner and the mode. It puts the mtime back, as that orders the
// CLI's list of sessions and decides when the CLI deletes one.
func (s surveyed) appendMend() (err error) {
	file, err := s.reopen(os.O_WRONLY | os.O_APPEND)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	// Only the owner may set it, which is best found out before anything is written.
	if err := s.restoreTime(); err != nil {
		return fmt.Errorf("keep its mtime: %w", withoutPath(err))
	}
	written, err := file.Write(s.Mend)
	after, statErr := file.Stat()
	if statErr != nil || after.Size() != s.File.Size()+int64(written) {
		return errors.Join(err, statErr) // Someone else has just written too, and the new mtime is theirs.
	}
	if err != nil {
		err = errors.Join(err, file.Truncate(s.File.Size()))
	}
	return errors.Join(err, s.restoreTime(), file.Sync())
}

func (s surveyed) restoreTime() error { return os.Chtimes(s.path, time.Time{}, s.File.ModTime()) }
