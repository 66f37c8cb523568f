package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"

	"hubkeeper/internal/postgres"
	"hubkeeper/internal/store"
)

func (e *exam) postgres(ctx context.Context) []Finding {
	if e.DatabaseURL != "" {
		return e.database(ctx, e.DatabaseURL, "start PostgreSQL, or correct DATABASE_URL")
	}
	if e.foreign {
		return leftToDaemon()
	}
	bin, err := postgres.Inspect(e.privateDatabase(), e.PostgresBin)
	if err != nil {
		return advised(err)
	}
	if !e.up {
		return ok("%s can run the private server, which starts with the daemon", bin)
	}
	const fix = "the daemon restarts it, and logs why it stopped; a full disk is the usual cause"
	dir, err := os.Open(e.privateDatabase())
	if e.shutOut(err) {
		return skipped(err.Error())
	} else if err != nil {
		return fault(err.Error(), fix)
	}
	defer dir.Close()
	return e.database(ctx, postgres.URL(dir), fix)
}

func (e *exam) database(ctx context.Context, url, fix string) []Finding {
	found, err := store.Inspect(ctx, url)
	switch unfit := found.Unfit(); {
	case e.shutOut(err):
		return skipped(err.Error())
	case errors.Is(err, store.ErrSharedSessions):
		return advised(err)
	case err != nil:
		return fault("cannot use PostgreSQL: "+err.Error(), fix)
	case found.Schema > found.Known:
		return fault(fmt.Sprintf("%v (schema %d, this build knows %d)", store.ErrNewerSchema, found.Schema, found.Known),
			"run that release or a later one")
	case found.ReadOnly:
		return fault("the database is read-only", "point DATABASE_URL at the primary, or turn default_transaction_read_only off")
	case unfit != nil && unfit.Tolerated:
		return warning(unfit.Problem, unfit.Remedy)
	case unfit != nil:
		return fault(unfit.Problem, unfit.Remedy)
	case found.Schema < found.Known:
		return ok("PostgreSQL %s answers; the next start takes its schema from %d to %d", found.ServerVersion, found.Schema, found.Known)
	default:
		return ok("PostgreSQL %s answers, with schema %d", found.ServerVersion, found.Schema)
	}
}
