// Package filelock keeps two processes of one host off the same thing.
package filelock

import (
	"errors"
	"os"
	"syscall"
)

// ErrHeld means that another process has the lock.
var ErrHeld = errors.New("held by another process")

// Try locks an open file or folder, without waiting. The lock lasts until every copy of the descriptor is closed.
func Try(file *os.File) error {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrHeld
	}
	return err
}
