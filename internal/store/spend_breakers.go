package store

import (
	"context"
	"time"
)

// Breaker says why the model API refuses an agent's key on one host. With no Cause, it is closed.
type Breaker struct {
	Agent, Cause, Detail string
	Since                time.Time
}

// Breakers lists those that are open on host.
func (s *Store) Breakers(ctx context.Context, host string) ([]Breaker, error) {
	return list(ctx, s, `SELECT agent, cause, detail, since FROM breakers WHERE host = $1`, args{host},
		func(b *Breaker) []any { return []any{&b.Agent, &b.Cause, &b.Detail, &b.Since} })
}

// SetBreaker keeps a breaker's state for the host's next start.
func (s *Store) SetBreaker(ctx context.Context, host string, b Breaker) error {
	if b.Cause == "" {
		return s.exec(ctx, `DELETE FROM breakers WHERE host = $1 AND agent = $2`, args{host, b.Agent})
	}
	return s.exec(ctx, `
		INSERT INTO breakers VALUES ($1, $2, $3, $4, $5) ON CONFLICT (host, agent) DO UPDATE SET cause = $3, detail = $4, since = $5`,
		args{host, b.Agent, b.Cause, b.Detail, b.Since})
}
