package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// oldestServer is the first major version with gen_random_uuid.
const oldestServer = 13

// Inspection is what a database says of itself.
type Inspection struct {
	ServerVersion string
	Major         int
	Encoding      string
	// Schema is 0 before the first start. Known is the schema that this build migrates to.
	Schema, Known int64
	// ReadOnly is true of a standby, for one.
	ReadOnly bool
	// MayCreate says whether the role may make tables.
	MayCreate bool
}

// Unfit says why a database does not suit hubkeeper.
type Unfit struct {
	Problem, Remedy string
	// Tolerated means that it is served all the same, because it already holds an installation.
	Tolerated bool
}

func (u *Unfit) Error() string { return u.Problem + ": " + u.Remedy }

// Unfit returns nil if the database suits.
func (i Inspection) Unfit() *Unfit {
	switch inUse := i.Schema > 0; {
	case !i.MayCreate && i.Schema < i.Known:
		return &Unfit{"this role may not create tables in the database", "give it the database, with ALTER DATABASE name OWNER TO role", false}
	case i.Major < oldestServer:
		return &Unfit{"PostgreSQL " + i.ServerVersion + " is too old", fmt.Sprintf("use %d or later", oldestServer), inUse}
	case i.Encoding != "UTF8":
		return &Unfit{
			"the database's encoding is " + i.Encoding + ", which does not suit all text",
			"use one made with CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0", inUse,
		}
	default:
		return nil
	}
}

// Inspect only reads. Open migrates, and even asking goose for the version makes its table.
func Inspect(ctx context.Context, url string) (found Inspection, err error) {
	err = readOnly(ctx, url, func(conn *pgx.Conn) error {
		found, err = inspect(ctx, conn)
		return err
	})
	return found, err
}

func inspect(ctx context.Context, conn *pgx.Conn) (found Inspection, err error) {
	if err := requireOwnSessions(ctx, conn); err != nil {
		return found, err
	}
	found.ServerVersion, found.Encoding = conn.PgConn().ParameterStatus("server_version"), conn.PgConn().ParameterStatus("server_encoding")
	err = conn.QueryRow(ctx, `SELECT current_setting('server_version_num')::int / 10000, current_setting('transaction_read_only')::bool,
		coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)`).Scan(&found.Major, &found.ReadOnly, &found.MayCreate)
	if err != nil {
		return found, err
	}
	if err := scanIfTable(ctx, conn, schemaTable, `SELECT coalesce(max(version_id), 0) FROM `+schemaTable, nil, &found.Schema); err != nil {
		return found, err
	}
	found.Known, err = KnownSchema()
	return found, err
}

func requireFit(ctx context.Context, conn *pgx.Conn) error {
	found, err := inspect(ctx, conn)
	if err != nil {
		return err
	}
	if unfit := found.Unfit(); unfit != nil && !unfit.Tolerated {
		return unfit
	}
	return nil
}
