// Package postgres runs the installed PostgreSQL as a private child, for installations with no DATABASE_URL.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rs/zerolog"

	"hubkeeper/internal/filelock"
	"hubkeeper/internal/tail"
)

const (
	clusterDir = "data"
	// childDir is the server's folder as its processes reach it: through an inherited descriptor. So its user needs
	// no right to the folders above, and the socket's path is short wherever the data directory is.
	childDir     = "/proc/self/fd/3"
	lockWait     = 10 * time.Second
	probeEvery   = 10 * time.Millisecond
	restartDelay = time.Second
)

var errShutDown = errors.New("it was shut down")

// Server is a supervised PostgreSQL that listens only on a socket in its own closed folder.
type Server struct {
	dir  *os.File
	bin  string
	user *syscall.Credential
	log  zerolog.Logger
	stop context.CancelFunc
	done chan struct{}
}

// Start creates the cluster in dir if need be, and returns once the server accepts connections.
// bin is the folder of initdb and postgres, or empty to look for one.
func Start(ctx context.Context, dir, bin string, log zerolog.Logger) (_ *Server, err error) {
	s := &Server{log: log, done: make(chan struct{})}
	if s.bin, err = FindBinaries(dir, bin); err != nil {
		return nil, err
	}
	if err := s.openDir(ctx, dir); err != nil {
		return nil, err
	}
	if err := s.initialise(ctx); err != nil {
		return nil, errors.Join(err, s.dir.Close())
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	exits := make(chan error, 1)
	go s.supervise(running, exits)
	if err := s.awaitReady(ctx, exits); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// URL is good only within this process.
func (s *Server) URL() string { return URL(s.dir) }

// URL returns how this process reaches the server whose folder it has open.
func URL(dir *os.File) string {
	return fmt.Sprintf("host=/proc/self/fd/%d port=5432 user=hubkeeper dbname=postgres sslmode=disable", dir.Fd())
}

// Stop shuts the server down and waits for it.
func (s *Server) Stop() {
	s.stop()
	<-s.done
	_ = s.dir.Close() // Opened for reading.
}

func (s *Server) openDir(ctx context.Context, dir string) (err error) {
	if s.user, err = serverUser(); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if s.user != nil {
		if err := os.Chown(dir, int(s.user.Uid), int(s.user.Gid)); err != nil {
			return err
		}
	}
	if s.dir, err = os.Open(dir); err != nil {
		return err
	}
	// The server inherits the lock, so after a crash of ours this waits for it to finish shutting down.
	for deadline := time.Now().Add(lockWait); ; time.Sleep(probeEvery) {
		if err = filelock.Try(s.dir); err == nil {
			return nil
		}
		if !errors.Is(err, filelock.ErrHeld) || time.Now().After(deadline) || ctx.Err() != nil {
			_ = s.dir.Close()
			return fmt.Errorf("lock %s: %w: stop the other hubkeeper, or give both one DATABASE_URL", dir, err)
		}
	}
}

// serverUser is nil unless we are root, as whom PostgreSQL will not run.
func serverUser() (*syscall.Credential, error) {
	if os.Getuid() != 0 {
		return nil, nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		return nil, errors.New("PostgreSQL does not run as root: add a user with `useradd --system postgres`, or set DATABASE_URL")
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

// initialise builds the cluster beside its place and renames it, so that a half-made one is never started.
func (s *Server) initialise(ctx context.Context) error {
	const partialDir = clusterDir + ".partial"
	cluster, partial := filepath.Join(s.dir.Name(), clusterDir), filepath.Join(s.dir.Name(), partialDir)
	if _, err := os.Stat(cluster); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	s.log.Info().Str("dir", cluster).Msg("creating a private PostgreSQL")
	err := s.run(ctx, "initdb", "-D", childDir+"/"+partialDir, "--username=hubkeeper", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8")
	if err != nil {
		return err
	}
	if err := os.Rename(partial, cluster); err != nil {
		return err
	}
	return s.dir.Sync()
}

// supervise restarts the server until ctx ends, and offers each exit to exits.
func (s *Server) supervise(ctx context.Context, exits chan<- error) {
	defer close(s.done)
	for {
		err := s.run(ctx, "postgres", "-D", childDir+"/"+clusterDir, "-h", "", "-k", childDir)
		select {
		case exits <- err:
		default:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(restartDelay):
			s.log.Error().Err(err).Msg("the private PostgreSQL stopped; starting it again")
		}
	}
}

func (s *Server) run(ctx context.Context, program string, args ...string) error {
	// Pdeathsig fires when the thread that forked ends, so that thread must outlive the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var output tail.Buffer
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", []string{"PATH=/usr/bin:/bin"}, []*os.File{s.dir}
	cmd.Stdout, cmd.Stderr = &output, &output
	// SIGINT is PostgreSQL's fast shutdown. Its own process group keeps a terminal's Ctrl-C from it while we drain.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user, Setpgid: true, Pdeathsig: syscall.SIGINT}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	if err := cmd.Run(); err != nil {
		s.log.Debug().Str("output", output.String()).Msg(program + " ended")
		return fmt.Errorf("%s: %w: %s", program, err, output.LastLine())
	}
	return nil
}

// awaitReady has no deadline of its own: crash recovery takes as long as it takes.
func (s *Server) awaitReady(ctx context.Context, exits <-chan error) error {
	for {
		if conn, err := pgconn.Connect(ctx, s.URL()); err == nil {
			return conn.Close(ctx)
		}
		select {
		case err := <-exits:
			return fmt.Errorf("the private PostgreSQL did not start (%w): HUBKEEPER_LOG_LEVEL=debug shows all that it said", cmp.Or(err, errShutDown))
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(probeEvery):
		}
	}
}
