package store

import (
	"context"
	"errors"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/pressly/goose/v3"

	"hubkeeper/migrations"
)

// Inspection is what a database says of itself.
type Inspection struct {
	ServerVersion string
	// Schema is 0 before the first start. Known is the schema that this build migrates to.
	Schema, Known int64
	// ReadOnly is true of a standby, for one.
	ReadOnly bool
}

// Inspect only reads. Open migrates, and even asking goose for the version makes its table.
func Inspect(ctx context.Context, url string) (found Inspection, err error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return found, errors.New("the connection string cannot be read") // pgx's own error may quote the password.
	}
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return found, err
	}
	defer conn.Close(ctx)
	found.ServerVersion = conn.PgConn().ParameterStatus("server_version")
	var migrated bool
	err = conn.QueryRow(ctx, `SELECT to_regclass('hubkeeper_schema') IS NOT NULL, current_setting('transaction_read_only')::bool`).
		Scan(&migrated, &found.ReadOnly)
	if err == nil && migrated {
		err = conn.QueryRow(ctx, `SELECT coalesce(max(version_id), 0) FROM hubkeeper_schema`).Scan(&found.Schema)
	}
	if err != nil {
		return found, err
	}
	names, err := fs.Glob(migrations.Files, "*.sql")
	if err != nil {
		return found, err
	}
	found.Known, err = goose.NumericComponent(names[len(names)-1])
	return found, err
}
