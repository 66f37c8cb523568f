package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"hubkeeper/internal/backup"
	"hubkeeper/internal/store"
)

// A backup holds every secret of the workspaces and the CA's key. As a POST, it is closed to the read-only token.
func (s *Server) backupRoutes() []route {
	return []route{{method: "POST", path: "/v1/backup", handle: s.takeBackup}}
}

func (s *Server) takeBackup(_ http.ResponseWriter, r *http.Request) (any, error) {
	ctx := r.Context()
	taken, err := backup.Take(ctx, s.Store, s.Data, s.Provider)
	if errors.Is(err, store.ErrBackupRunning) {
		return nil, refuse(http.StatusConflict, "%v", err)
	} else if err != nil {
		return nil, err
	}
	s.pulled(r, "", "backup", "")
	out, in := io.Pipe()
	body := &backupBody{PipeReader: out}
	body.writing.Go(func() {
		err := taken.Write(ctx, in)
		if err := taken.Close(context.WithoutCancel(ctx)); err != nil {
			s.Log.Warn().Err(err).Msg("cannot remove a backup's hard links; the next backup does")
		}
		in.CloseWithError(err)
	})
	return stream{"application/zstd", body}, nil
}

// backupBody keeps the backup from outliving its request.
type backupBody struct {
	*io.PipeReader
	writing sync.WaitGroup
}

func (b *backupBody) Close() error {
	defer b.writing.Wait()
	return b.PipeReader.Close()
}
