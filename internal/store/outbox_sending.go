package store

import (
	"context"
	"errors"
	"time"

	"hubkeeper/internal/channel"
)

// ErrClaimLost means that another host has taken a post over, or that it was dropped. Nothing was written.
var ErrClaimLost = errors.New("the claim on the post was lost")

const (
	// Only posts that are begun have a sending_host, so the first in this order says who serves a destination.
	inSendingOrder = ` ORDER BY destination, begun DESC, seq `
	awaitsChannel  = ` pending AND outbound `
)

// Lane is a channel's destination for which posts are waiting.
type Lane struct {
	To Destination
	// Wait is how long until its next post may be claimed. It is negative for one that is overdue.
	Wait time.Duration
}

// Lanes returns them all, the most overdue first. A claim in host's own name counts as over.
// It reads one post of each, however many wait. There are none while ChannelsHeld.
func (s *Store) Lanes(ctx context.Context, host string) ([]Lane, error) {
	const first = `SELECT destination, due_at, sending_host FROM posts WHERE` + awaitsChannel
	return list(ctx, s, `
		WITH RECURSIVE heads AS (
			(`+first+inSendingOrder+`LIMIT 1)
			UNION ALL SELECT following.* FROM heads, LATERAL (`+first+`AND destination > heads.destination`+inSendingOrder+`LIMIT 1) following)
		SELECT destination, CASE WHEN sending_host = $1 THEN least(due_at, now()) ELSE due_at END - now() FROM heads
		WHERE NOT `+channelsHeld+` ORDER BY 2`,
		args{host}, func(l *Lane) []any { return []any{&l.To, &l.Wait} })
}

// Sending is one host's claim on a post, and so on its destination.
type Sending struct {
	Post
	// Dir is its conversation's folder, and Answers are the ids of its turn's messages.
	Dir     string
	Answers []string
	// Failures counts the tries that have failed since a part was last sent.
	PartsSent, Failures int
	// Waited runs from when it was made, or an operator last had it retried.
	Waited time.Duration
	// Interrupted means that the last claim ended with no word on the part that it was sending.
	Interrupted bool

	claim int
}

// ClaimSending records that host is sending a destination's next post, for term. It is nil if that is not due, or is another's.
// The host must not be serving the destination already: a claim in its name is taken to be left from a crash.
func (s *Store) ClaimSending(ctx context.Context, to Destination, host string, term time.Duration) (*Sending, error) {
	var c Sending
	name, _ := to.Channel()
	err := s.row(ctx, `
		WITH head AS (
			SELECT id, sending_host FROM posts
			WHERE id = (SELECT id FROM posts WHERE`+awaitsChannel+`AND destination = $1`+inSendingOrder+`LIMIT 1)
				AND pending AND (due_at <= now() OR sending_host = $2) FOR NO KEY UPDATE),
		claimed AS (
			UPDATE posts p SET begun = true, sending_host = $2, due_at = now() + $3, claims = claims + 1,
				doubts = doubts + (head.sending_host IS NOT NULL)::int
			FROM head, conversations c WHERE p.id = head.id AND c.id = p.conversation_id
			RETURNING `+postColumns+`, c.dir, ARRAY(SELECT id::text FROM messages WHERE turn_id = p.turn_id ORDER BY seq),
				parts_sent, failures, now() - queued_at, head.sending_host IS NOT NULL AS interrupted, claims),
		told AS (
			INSERT INTO events (conversation, kind, reason, detail, actor)
			SELECT name, $4, $5, format('post %s to %s: host %s stopped while sending it', id, destination, sending_host), ''
			FROM claimed JOIN head USING (id) WHERE interrupted)
		SELECT * FROM claimed`,
		args{to, host, term, EventInDoubt, name},
		append(c.fields(), &c.Dir, &c.Answers, &c.PartsSent, &c.Failures, &c.Waited, &c.Interrupted, &c.claim)...)
	if errors.Is(err, ErrNotFound) || sqlState(err) == stateUniqueViolation {
		return nil, nil
	}
	return &c, err
}

// whileClaimed updates a post, and runs more with it, unless the claim has been replaced or ended.
// The parameters of set start at $4.
func (s *Store) whileClaimed(ctx context.Context, c *Sending, set string, params args, more ...statement) error {
	update := statement{
		sql: `WITH held AS (UPDATE posts SET ` + set + ` WHERE id = $1 AND claims = $2 AND sending_host IS NOT NULL RETURNING id)
			SELECT insist(EXISTS (SELECT FROM held), $3)`,
		params: append(args{c.ID, c.claim, ruleOnce}, params...),
	}
	err := s.transact(ctx, append([]statement{update}, more...)...)
	if brokenRule(err) == ruleOnce {
		return ErrClaimLost
	}
	return err
}

// RenewSending makes a claim last for term from now.
func (s *Store) RenewSending(ctx context.Context, c *Sending, term time.Duration) error {
	return s.whileClaimed(ctx, c, `due_at = now() + $4`, args{term})
}

// PartsSent records how many of a post's parts have arrived, and that the next is being sent.
func (s *Store) PartsSent(ctx context.Context, c *Sending, parts int) error {
	return s.whileClaimed(ctx, c, `parts_sent = $4, failures = 0, failure = '', detail = ''`, args{parts})
}

// PostSent records that the last of a post's parts has arrived.
func (s *Store) PostSent(ctx context.Context, c *Sending, parts int) error {
	return s.whileClaimed(ctx, c, `parts_sent = $4, pending = false, sending_host = NULL, failures = 0, failure = '', detail = ''`, args{parts})
}

// DeferSending records a failed try. The post keeps its place, and is due again after delay.
func (s *Store) DeferSending(ctx context.Context, c *Sending, failure channel.Failure, delay time.Duration) error {
	return s.failSending(ctx, c, failure, `due_at = now() + $7`, args{delay})
}

// BurySending records a failed try, and makes the post a dead letter. The later ones for its destination go on.
func (s *Store) BurySending(ctx context.Context, c *Sending, failure channel.Failure) error {
	return s.failSending(ctx, c, failure, `pending = false, dead_at = now()`, nil, c.undelivered(failure.Detail).insert())
}

func (s *Store) failSending(ctx context.Context, c *Sending, failure channel.Failure, set string, params args, events ...statement) error {
	inDoubt := failure.Class == channel.OutcomeUnknown
	// A service that hangs for a day would otherwise fill the timeline.
	if inDoubt && c.Failures == 0 {
		name, _ := c.Destination.Channel()
		detail := "post " + c.ID.String() + " to " + string(c.Destination) + ": " + failure.Detail
		events = append(events, Event{Conversation: c.Conversation, Kind: EventInDoubt, Reason: string(name), Detail: detail}.insert())
	}
	return s.whileClaimed(ctx, c, `sending_host = NULL, failures = failures + 1, failure = $4, detail = $5, doubts = doubts + $6::bool::int, `+set,
		append(args{failure.Class, failure.Detail, inDoubt}, params...), events...)
}
