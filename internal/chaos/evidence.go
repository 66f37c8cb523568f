package chaos

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"hubkeeper/internal/chaos/check"
	"hubkeeper/internal/standin"
)

// gather completes what the users have observed.
func (w *world) gather(ctx context.Context, observed map[string]*check.Observed, held originals) (e check.Evidence, err error) {
	e = check.Evidence{Observed: observed, Data: os.DirFS(w.data)}
	if e.Records, err = check.LoadFrom(ctx, w.database); err != nil {
		return e, err
	}
	for _, c := range e.Records {
		seen := observed[c.Name]
		if seen == nil {
			continue
		}
		var errs [3]error
		var ran []standin.Prompt
		seen.Originals, errs[0] = held.digests(c.Dir)
		seen.Sightings, _, errs[1] = w.lives(c.Name)
		ran, errs[2] = standin.Ran(filepath.Join(w.data, c.Dir, "workspace"))
		for _, prompt := range ran {
			seen.Ran = append(seen.Ran, prompt.Text)
		}
		if err := errors.Join(errs[:]...); err != nil {
			return e, err
		}
	}
	e.Running, err = w.running(ctx)
	return e, err
}

func (w *world) lives(name string) (sightings []check.Sighting, alive bool, err error) {
	seen, alive, err := standin.Lives(filepath.Join(w.ledgers(), name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	for _, s := range seen {
		sightings = append(sightings, check.Sighting{Run: fmt.Sprint("life-", s.Life), At: s.At})
	}
	return sightings, alive, err
}

// running asks the engines for containers in any state, and the kernel for CLIs.
func (w *world) running(ctx context.Context) (left []string, err error) {
	if w.sandboxes != nil {
		if left, err = w.sandboxes(ctx); err != nil {
			return nil, err
		}
	}
	for _, e := range w.engines {
		names, err := e.containers(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			left = append(left, "container "+name+" on "+e.name)
		}
	}
	ledgers, err := os.ReadDir(w.ledgers())
	for _, ledger := range ledgers {
		_, alive, readErr := w.lives(ledger.Name())
		if err = errors.Join(err, readErr); alive {
			left = append(left, "a CLI of "+ledger.Name())
		}
	}
	return left, err
}
