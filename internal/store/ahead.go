package store

import "context"

// Foreseen says that a conversation may be worth waking ahead of its next message. It has an empty name.
const Foreseen Topic = "foreseen"

const (
	// mayWakeAhead is followed by the parameter that lists the agents that cannot take a turn now.
	mayWakeAhead = pausedSince + ` IS NULL AND agent <> ALL`
	keptWarm     = `keep_warm AND active_at > stopped_at`
	// The wait doubles from 2 s, so a container that cannot live is not started over and over.
	backedOff = `(active_at > ahead_at OR ahead_at <= now() - least(2 ^ ahead_tries, 300) * interval '1 second')`
	// An expected message and a schedule's occurrence are each worth one wake.
	expected = `expected_at > now() - interval '1 minute' AND expected_at > greatest(active_at, ahead_at, stopped_at)`
	// scheduleLead covers a round of the poll, a rotation, and the start of a container and its CLI.
	scheduleLead = `interval '10 seconds'`
	// A side conversation is paused with its main one, and takes on that one's agent only when its schedule fires.
	soonScheduled = `SELECT runs_in FROM schedules s WHERE paused = '' AND next_at > now() AND next_at <= now() + ` + scheduleLead + `
		AND (SELECT greatest(s.next_at - ` + scheduleLead + `, s.created_at) > greatest(c.ahead_at, c.stopped_at)
				AND (SELECT paused_at IS NULL AND agent = c.agent FROM conversations WHERE id = s.conversation_id)
			FROM conversations c WHERE c.id = s.runs_in)`
)

// KeepWarm sets whether a conversation is kept warm. Turning that on undoes a stop, and cuts a back-off short.
func (s *Store) KeepWarm(ctx context.Context, name string, keep bool) error {
	defer s.signals.publish(Foreseen, "")
	defer s.signals.publish(Changed, name)
	set := `keep_warm = false`
	if keep {
		set = `keep_warm = true, stopped_at = '-infinity', ahead_at = '-infinity'`
	}
	return s.row(ctx, `UPDATE conversations SET `+set+` WHERE name = $1 RETURNING id`, args{name}, new(int64))
}

// Expect records that a message for the conversation is likely to come soon.
func (s *Store) Expect(ctx context.Context, name string) error {
	defer s.signals.publish(Foreseen, "")
	return s.row(ctx, `UPDATE conversations SET expected_at = now() WHERE name = $1 RETURNING id`, args{name}, new(int64))
}

// LetSleep records an operator's stop. The conversation is not woken ahead again for a reason that it had by then.
func (s *Store) LetSleep(ctx context.Context, lease Lease) error {
	return s.fenced(ctx, lease, statement{sql: `UPDATE conversations SET stopped_at = now() WHERE id = $1`, params: args{lease.ID}})
}

// ClaimAhead leases up to limit sleepers whose next message can be foreseen, those that are kept warm last.
// It passes over the conversations of heldAgents.
func (s *Store) ClaimAhead(ctx context.Context, claimant Claimant, heldAgents []string, limit int) ([]Lease, error) {
	return s.claim(ctx, claimant, limit, `id = ANY(ARRAY(
			SELECT id FROM conversations WHERE `+keptWarm+` AND `+backedOff+`
			UNION SELECT id FROM conversations WHERE `+expected+`
			UNION `+soonScheduled+`))
		AND waiting_since IS NULL AND `+mayWakeAhead+`($5) ORDER BY keep_warm, ahead_at`, append([]string{}, heldAgents...))
}

// BeginAhead records a wake ahead before it is tried. A message, or ten minutes with no other such wake, resets the back-off.
func (s *Store) BeginAhead(ctx context.Context, lease Lease) error {
	return s.fenced(ctx, lease, statement{
		sql: `UPDATE conversations SET ahead_at = now(),
			ahead_tries = CASE WHEN ahead_at < greatest(active_at, now() - interval '10 minutes') THEN 1 ELSE least(ahead_tries + 1, 10) END
		WHERE id = $1`,
		params: args{lease.ID},
	})
}

// KeptWarm returns those of the given conversations whose containers are to outlast the idle ceiling.
func (s *Store) KeptWarm(ctx context.Context, ids []int64, heldAgents []string) ([]int64, error) {
	return listByIndex(ctx, s, `SELECT id FROM conversations WHERE id = ANY($1) AND `+keptWarm+` AND `+mayWakeAhead+`($2)`,
		args{ids, append([]string{}, heldAgents...)}, func(id *int64) []any { return []any{id} })
}
