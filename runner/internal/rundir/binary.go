package rundir

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"hubkeeper/runner"
)

// ShimName is the name of the shim's copy.
const ShimName = "hubkeeper"

// Shim is the copy of the binary that one host's runs execute.
type Shim struct {
	// Dir holds the copy.
	Dir string
	// binary is opened once, so an upgrade that replaces the file changes nothing for this supervisor.
	binary    *os.File
	binaryErr error

	mu     sync.Mutex
	staged bool
}

// OpenShim leaves it to Stage to report a binary that cannot be the shim, so that old runs can still be cleared.
// static demands one that needs no libraries.
func OpenShim(binary, dir string, static bool) *Shim {
	s := &Shim{Dir: dir}
	s.binary, s.binaryErr = openBinary(binary, static)
	return s
}

// Close lets go of the binary.
func (s *Shim) Close() error {
	if s.binary == nil {
		return nil
	}
	return s.binary.Close()
}

// Stage reports, as a *runner.Error, why no run could be given a shim. It puts the copy in place,
// and puts it back if it was deleted.
func (s *Shim) Stage() error {
	if s.binaryErr != nil {
		return s.binaryErr
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := errors.Join(os.MkdirAll(s.Dir, 0o700), os.Chmod(s.Dir, 0o711)); err != nil {
		return Unwritable(err, s.Dir)
	}
	staged := filepath.Join(s.Dir, ShimName)
	if !s.staged || unix.Access(staged, unix.F_OK) != nil {
		if err := s.copyBinary(staged); err != nil {
			return Unwritable(err, s.Dir)
		}
		s.staged = true
	}
	if err := unix.Access(staged, unix.X_OK); err != nil {
		return &runner.Error{
			Cause: runner.ShimUnusable, Err: err,
			Problem: "programs in " + s.Dir + " cannot run, so the shim cannot",
			Remedy:  "put HUBKEEPER_DATA_DIR on a file system that is not mounted noexec",
		}
	}
	return nil
}

// copyBinary replaces the copy by a rename, because an earlier supervisor's runs may still be executing the old one.
func (s *Shim) copyBinary(staged string) error {
	if _, err := s.binary.Seek(0, io.SeekStart); err != nil {
		return err
	}
	// A child forked meanwhile would hold the copy open for writing, and nothing can execute such a file.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	partial, err := os.OpenFile(staged+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(partial, s.binary)
	if err := errors.Join(err, partial.Chmod(0o755), partial.Close()); err != nil {
		return errors.Join(err, os.Remove(partial.Name()))
	}
	return os.Rename(partial.Name(), staged)
}

func openBinary(path string, static bool) (*os.File, error) {
	binary, err := os.Open(path)
	if err == nil {
		if err = judge(binary, static); err == nil {
			return binary, nil
		}
		_ = binary.Close() // It was only read.
	}
	return nil, &runner.Error{
		Cause: runner.ShimUnusable, Err: err,
		Problem: fmt.Sprintf("%s cannot serve as the shim (%s)", path, OneLine(err)),
		Remedy:  "build hubkeeper for this machine with `make build`, or with CGO_ENABLED=0",
	}
}

func judge(binary io.ReaderAt, static bool) error {
	program, err := elf.NewFile(binary)
	if err != nil {
		return errors.New("it is not a Linux executable")
	}
	self, err := elf.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	if program.Machine != self.Machine {
		return fmt.Errorf("it is built for %s, and this machine is %s", program.Machine, self.Machine)
	}
	if static && slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return errors.New("it is dynamically linked")
	}
	return nil
}
