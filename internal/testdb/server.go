package testdb

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"hubkeeper/internal/postgres"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testbed"
)

const (
	emptyTemplate    = "template1"
	migratedTemplate = "migrated"
)

var (
	dir    string
	server *postgres.Server
	// admin is kept open, since a connection costs the server more than a database does.
	admin *pgxpool.Pool
	// strategy is how a template is copied.
	strategy string

	start = sync.OnceValue(func() (err error) {
		ctx := context.Background()
		if dir, err = os.MkdirTemp(testbed.Scratch(), "hkpg"); err != nil {
			return err
		}
		if server, err = postgres.Start(ctx, dir, "", zerolog.Nop()); err != nil {
			return err
		}
		if admin, err = pgxpool.New(ctx, server.URL()); err != nil || benchmarking() {
			return err
		}
		return spareTheDisk(ctx)
	})

	migrateTemplate = sync.OnceValue(func() error {
		ctx := context.Background()
		if _, err := admin.Exec(ctx, "CREATE DATABASE "+migratedTemplate+strategy); err != nil {
			return err
		}
		s, err := store.Open(ctx, urlOf(migratedTemplate), zerolog.Nop())
		if err == nil {
			s.Close()
		}
		return err
	})
)

func benchmarking() bool { return flag.Lookup("test.bench").Value.String() != "" }

// spareTheDisk drops what only a power cut or a long life needs, which is dear with hundreds of databases. Benchmarks keep it.
func spareTheDisk(ctx context.Context) error {
	for _, setting := range []string{"fsync", "full_page_writes", "autovacuum"} {
		if _, err := admin.Exec(ctx, "ALTER SYSTEM SET "+setting+" = off"); err != nil {
			return err
		}
	}
	// From version 15, a copy goes through the write-ahead log unless it is told not to.
	return admin.QueryRow(ctx, `SELECT CASE WHEN current_setting('server_version_num')::int >= 150000 THEN ' STRATEGY file_copy' ELSE '' END
		FROM pg_reload_conf()`).Scan(&strategy)
}

func stop() {
	if admin != nil {
		admin.Close()
	}
	if server != nil {
		server.Stop()
	}
	_ = os.RemoveAll(dir) // Scratch space.
}

func urlOf(database string) string {
	return fmt.Sprintf("host=%s port=5432 user=hubkeeper dbname=%s sslmode=disable", dir, database)
}
