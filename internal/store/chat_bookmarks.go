package store

import (
	"context"
	"time"

	"hubkeeper/internal/channel"
)

// skipChatHistory is for a restored copy, which has no receipts for what the original answered after the backup.
const skipChatHistory = `
	UPDATE chat_bookmarks SET replay_from = now(), heard_up_to = now(), gap_at = now(),
		gap = 'what was said between the backup and its restore is not read, since it may have been answered'`

// ChatBookmark is channel.Bookmarks' Bookmark.
func (s *Store) ChatBookmark(ctx context.Context, a ChatAccount) (mark channel.Bookmark, err error) {
	var threads []string
	err = s.transact(ctx, planByIndex(), statement{sql: `
		SELECT replay_from, heard_up_to, ARRAY(
			SELECT split_part(place, ':', 2) FROM (
				SELECT place FROM chat_routes
				UNION SELECT destination COLLATE "C" FROM messages
					WHERE source = 'chat' AND destination LIKE '%/%' AND created_at > heard_up_to - $3::interval) used
			WHERE place LIKE $1 || ':%/%' ORDER BY place)
		FROM chat_bookmarks WHERE channel = $1 AND account = $2`,
		params: args{a.Channel, a.Account, channel.ThreadMemory}, into: []any{&mark.Since, &mark.HeardUpTo, &threads},
	}, statement{sql: `INSERT INTO chat_bookmarks (channel, account) VALUES ($1, $2) ON CONFLICT DO NOTHING`, params: args{a.Channel, a.Account}})
	for _, thread := range threads {
		mark.Threads = append(mark.Threads, channel.ParseAddress(thread))
	}
	return mark, err
}

// MarkChatHeard moves a bookmark, also backwards.
func (s *Store) MarkChatHeard(ctx context.Context, a ChatAccount, upTo time.Time) error {
	return s.exec(ctx, `UPDATE chat_bookmarks SET heard_up_to = $3 WHERE channel = $1 AND account = $2`, args{a.Channel, a.Account, upTo})
}

// ReportChatGap replaces the last report of why a bot may have missed messages.
func (s *Store) ReportChatGap(ctx context.Context, a ChatAccount, why string) error {
	return s.exec(ctx, `UPDATE chat_bookmarks SET gap = $3, gap_at = now() WHERE channel = $1 AND account = $2`, args{a.Channel, a.Account, why})
}
