// Package store holds all of hubkeeper's SQL. PostgreSQL is the queue, the record and the only coordinator.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	"github.com/rs/zerolog"

	"hubkeeper/migrations"
)

// ErrNotFound means that no row has the given name or id.
var ErrNotFound = errors.New("not found")

// ErrNewerSchema means that a later release has migrated the database.
var ErrNewerSchema = errors.New("the database was migrated by a newer hubkeeper")

const (
	connectTimeout = 5 * time.Second
	minPoolSize    = 8
)

// Store is a connection pool, and the signals that tell waiters when to look again.
type Store struct {
	pool *pgxpool.Pool
	// vital has only a pool of its own, for what keeps leases alive, which must not queue behind work that waits for a lock.
	vital   *Store
	sockets *sockets
	log     zerolog.Logger
	signals *signals
	observe func(Event)
	// webhook is empty unless CopyToWebhook was called.
	webhook Destination
	stop    context.CancelFunc
	loops   sync.WaitGroup
	// Installation identifies the database's hubkeeper installation, and labels its containers.
	Installation string
}

// parseURL gives no error, since pgx's quotes the string, and cannot find the password in one that it cannot parse.
func parseURL(url string) (_ *pgxpool.Config, ok bool) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, false
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	config.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	return config, true
}

// Open connects, applies migrations and starts listening for other hosts' signals.
func Open(ctx context.Context, url string, log zerolog.Logger) (*Store, error) {
	config, ok := parseURL(url)
	if !ok {
		return nil, errors.New("not a PostgreSQL connection string, such as postgres://user:password@host/database")
	}
	config.MaxConns = max(config.MaxConns, minPoolSize)
	params, sockets := config.ConnConfig.RuntimeParams, &sockets{}
	params["application_name"] = strings.TrimSpace(applicationName + " " + params["application_name"])
	config.ConnConfig.DialFunc = sockets.dial
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	// Two connections are in use at most. The other places are for broken ones, which can take long to close.
	config = config.Copy()
	config.MinConns, config.MinIdleConns = 0, 0
	vital, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		pool.Close()
		return nil, err
	}
	s := &Store{pool: pool, vital: &Store{pool: vital}, sockets: sockets, log: log, signals: newSignals(pool, log), observe: func(Event) {}}
	if err := s.migrate(ctx); err != nil {
		pool.Close()
		vital.Close()
		return nil, err
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.loops.Go(func() { s.signals.broadcast(ctx) })
	s.loops.Go(func() { s.signals.listen(ctx) })
	return s, nil
}

// Close ends the store's loops and connections.
func (s *Store) Close() {
	s.stop()
	s.loops.Wait()
	s.pool.Close()
	s.vital.pool.Close()
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

func (s *Store) migrate(ctx context.Context) error {
	if err := s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return requireFit(ctx, conn.Conn()) }); err != nil {
		return err
	}
	db := s.migrationDB()
	defer db.Close()
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
	if err != nil {
		return err
	}
	migrator, err := goose.NewProvider(goose.DialectPostgres, db, migrations.Files,
		goose.WithSessionLocker(locker), goose.WithTableName("hubkeeper_schema"))
	if err != nil {
		return err
	}
	current, known, err := migrator.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read the schema version: %w", err)
	}
	if current > known {
		return fmt.Errorf("%w (schema %d, this build knows %d): run that release or a later one", ErrNewerSchema, current, known)
	}
	if err := s.migrateBetweenOthers(ctx, migrator); err != nil {
		return fmt.Errorf("migrate: %w", err)
	}
	return s.row(ctx, `SELECT id FROM installation`, nil, &s.Installation)
}
