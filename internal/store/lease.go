package store

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// ErrLeaseLost means that the lease ran out or another claim replaced it. Nothing was written.
var ErrLeaseLost = errors.New("the conversation's lease was lost")

// Lease is one host's right to drive one conversation.
type Lease struct {
	ID    int64
	Epoch int64
	Name  string
	// Dir is the conversation's folder, relative to the data directory.
	Dir string
	// SideOf is set for a side conversation, to the folder of the one whose workspace it shares.
	SideOf string
}

// WorkspaceOwner is the folder that holds the conversation's workspace.
func (l Lease) WorkspaceOwner() string { return cmp.Or(l.SideOf, l.Dir) }

// Claimant is the host that asks for leases.
type Claimant struct {
	Host string
	Term time.Duration
	// Held lists the conversations that it drives now. Any other lease in its name is left from a crash, and free.
	Held []int64
}

func (c Claimant) params(more ...any) args {
	return append(args{c.Host, append([]int64{}, c.Held...)}, more...)
}

const (
	unowned = `id <> ALL($2) AND (host IS NULL OR host = $1 OR lease_until <= now())`
	// The installation's pause stands alone, so that it is tested once and not for each conversation that waits.
	mailDue = `waiting_since IS NOT NULL AND retry_at <= now() AND paused_at IS NULL AND (SELECT paused_at FROM installation) IS NULL`
	// mailDueHere gives the other hosts a few polls' head start on a shunned one. Whatever cuts the back-off short ends that too.
	mailDueHere = mailDue + ` AND (shunned_host <> $1 OR retry_at <= now() - interval '5 seconds')`
)

// ClaimMail leases up to limit conversations with messages to answer, the longest-waiting first.
func (s *Store) ClaimMail(ctx context.Context, claimant Claimant, limit int) ([]Lease, error) {
	return s.claim(ctx, claimant, limit, mailDueHere+` ORDER BY waiting_since`)
}

// ClaimThese leases up to limit of the given conversations, with or without work.
func (s *Store) ClaimThese(ctx context.Context, claimant Claimant, ids []int64, limit int) ([]Lease, error) {
	return s.claim(ctx, claimant, limit, `id = ANY($5)`, ids)
}

// ClaimUpkeep leases conversations that need no container: those with requests, those whose owner died,
// and, after a pause, those that were released with a run whose death could not be confirmed.
func (s *Store) ClaimUpkeep(ctx context.Context, claimant Claimant, limit int) ([]Lease, error) {
	return s.claim(ctx, claimant, limit, `id = ANY(ARRAY(
		SELECT id FROM conversations WHERE host IS NOT NULL AND `+unowned+`
		UNION `+withRequests+`
		UNION SELECT id FROM (SELECT conversation_id FROM runs WHERE ended_at IS NULL EXCEPT SELECT id FROM conversations WHERE host IS NOT NULL) released (id)
			WHERE (SELECT coalesce(lease_until, '-infinity') FROM conversations WHERE id = released.id) <= now() - interval '3 seconds'))`)
}

func (s *Store) claim(ctx context.Context, claimant Claimant, limit int, wanted string, more ...any) ([]Lease, error) {
	return listByIndex(ctx, s, `
		UPDATE conversations SET host = $1, epoch = epoch + 1, lease_until = now() + $3, state = 'asleep'
		WHERE id = ANY(ARRAY(
			SELECT id FROM conversations WHERE `+unowned+` AND `+wanted+` LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED))
		RETURNING id, epoch, name, dir, coalesce((SELECT dir FROM conversations main WHERE main.id = conversations.side_of), '')`,
		append(claimant.params(claimant.Term, limit), more...), func(l *Lease) []any { return []any{&l.ID, &l.Epoch, &l.Name, &l.Dir, &l.SideOf} })
}

// CountUnserved counts, up to limit, the conversations that ClaimMail would lease if there were room.
func (s *Store) CountUnserved(ctx context.Context, claimant Claimant, limit int) (int, error) {
	return oneByIndex(ctx, s, `SELECT count(*) FROM (SELECT FROM conversations WHERE `+unowned+` AND `+mailDueHere+` ORDER BY waiting_since LIMIT $3) unserved`,
		claimant.params(limit), func(count *int) []any { return []any{count} })
}

// Renewal is a lease that still holds, with the work that a lost signal may have hidden from its owner.
type Renewal struct {
	ID             int64
	Mail, Requests bool
}

// Renew extends leases by term. Those that it leaves out are lost.
func (s *Store) Renew(ctx context.Context, leases []Lease, term time.Duration) ([]Renewal, error) {
	return s.renew(ctx, leases, term, ``)
}

// RenewUnlocked is Renew that never waits: it also leaves out those whose rows are locked.
func (s *Store) RenewUnlocked(ctx context.Context, leases []Lease, term time.Duration) ([]Renewal, error) {
	return s.renew(ctx, leases, term, ` SKIP LOCKED`)
}

func (s *Store) renew(ctx context.Context, leases []Lease, term time.Duration, ifLocked string) ([]Renewal, error) {
	ids, epochs := make([]int64, len(leases)), make([]int64, len(leases))
	for i, lease := range leases {
		ids[i], epochs[i] = lease.ID, lease.Epoch
	}
	return listByIndex(ctx, s.vital, `
		UPDATE conversations c SET lease_until = now() + $3
		WHERE id = ANY(ARRAY(
			SELECT id FROM conversations WHERE id = ANY($1) AND epoch = ($2::bigint[])[array_position($1::bigint[], id)] AND lease_until > now()
			ORDER BY id FOR NO KEY UPDATE`+ifLocked+`))
		RETURNING c.id, `+mailDue+`, EXISTS (SELECT FROM requests WHERE conversation_id = c.id AND `+requestDue+`)`,
		args{ids, epochs, term}, func(r *Renewal) []any { return []any{&r.ID, &r.Mail, &r.Requests} })
}

// Release gives a conversation up, for any host to claim. With a run still open, lease_until keeps the time for ClaimUpkeep.
func (s *Store) Release(ctx context.Context, lease Lease) error {
	var waiting bool
	err := s.fenced(ctx, lease, statement{
		sql: `UPDATE conversations SET host = NULL, state = 'asleep',
			lease_until = (SELECT now() FROM runs WHERE conversation_id = $1 AND ended_at IS NULL)
		WHERE id = $1 RETURNING ` + mailDue,
		params: args{lease.ID},
		into:   []any{&waiting},
	})
	if waiting {
		s.signals.publish(Claimable, "")
	}
	return err
}
