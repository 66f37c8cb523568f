package process

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"hubkeeper/internal/shim"
)

func (r *run) Shell(context.Context) (io.ReadWriteCloser, error) {
	shimDir, runDir, err := r.runner.openFolders(r.id)
	if err != nil {
		return nil, err
	}
	defer shimDir.Close()
	defer runDir.Close()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "shell"), os.NewFile(uintptr(pair[1]), "shell")
	defer ours.Close()
	defer theirs.Close()
	stream, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	command := r.runner.command(r.spec, shim.ShellArgs(socketPath), shimDir, runDir)
	command.Stdin, command.Stdout = theirs, theirs
	if err := command.Start(); err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = command.Wait() // Its status travels in the stream.
	}()
	go func() {
		select {
		case <-r.ended:
			_ = stream.Close() // The caller may have closed it already.
		case <-exited:
		}
	}()
	return stream, nil
}
