package oncall

import (
	"fmt"
	"time"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/store"
)

const (
	// staleListener is twice the longest that a healthy one is silent.
	staleListener = 2 * time.Minute
	// lateDelivery is far past any rate limit's wait.
	lateDelivery = 5 * time.Minute
	// gapShownFor gives an operator a working day to see it.
	gapShownFor = 24 * time.Hour
)

// HasRecentGap reports whether a bot may have missed messages within the last day.
func HasRecentGap(l store.ListenerHealth) bool {
	return l.GapAt != nil && time.Since(*l.GapAt) < gapShownFor
}

// ChannelFindings are those of the listeners and the outbox, unless they are idle on purpose.
func ChannelFindings(fleet store.Fleet, listeners []store.ListenerHealth, outbox store.OutboxSummary, now time.Time) []Finding {
	if fleet.ChannelsHeld && (len(listeners) > 0 || outbox.Pending > 0) {
		return []Finding{{
			Warning, "channels_held", "This restored copy neither listens to its channels nor sends to them.", when(fleet.AllPausedAt),
			"Posts are kept. Messages wait with the service for as long as that keeps them.", "Stop the original, then `hubkeeper resume`.",
		}}
	}
	return append(ListenerFindings(listeners), OutboxFindings(outbox, now)...)
}

// ListenerFindings are the bots that do not hear. A dropped connection is none until it has lasted.
func ListenerFindings(listeners []store.ListenerHealth) (findings []Finding) {
	for _, l := range listeners {
		if HasRecentGap(l) {
			findings = append(findings, Finding{
				Warning, "channel_gap", sentence("Messages from " + l.Channel + " may have been missed: " + l.Gap), *l.GapAt,
				"New messages are heard. This shows for a day.", "Ask those who got no answer to write again.",
			})
		}
		silent := time.Duration(l.SilentSeconds * float64(time.Second))
		f := Finding{Level: Trouble, Since: when(l.AliveAt), Next: "It keeps trying. Messages wait with the service for as long as that keeps them."}
		switch class := channel.FailureClass(l.Failure); {
		case class == channel.Revoked:
			f.Cause, f.Summary = "channel_revoked", "The "+l.Channel+" token is refused"
			f.Help = "Set a new token, and restart the daemon."
		case class == channel.Conflict:
			f.Cause, f.Summary = "channel_conflict", "Something else takes the "+l.Channel+" bot's messages"
			f.Next, f.Help = "It keeps trying. What the other takes does not arrive here.", "Stop the other program that uses this bot, or give each a bot of its own."
		case silent >= staleListener:
			f.Cause, f.Summary = "channel_stale", fmt.Sprintf("The %s listener has had no sign of life for %s", l.Channel, span(silent))
			f.Help = "`hubkeeper doctor` tries the service. Check that a host with the token is running."
		default:
			continue
		}
		if l.Detail != "" {
			f.Summary += ": " + l.Detail
		}
		f.Summary = sentence(f.Summary)
		findings = append(findings, f)
	}
	return findings
}

// OutboxFindings are the posts that have not reached their channels.
func OutboxFindings(outbox store.OutboxSummary, now time.Time) (findings []Finding) {
	if oldest := outbox.OldestPending; oldest != nil && now.Sub(*oldest) >= lateDelivery {
		findings = append(findings, Finding{
			Warning, "outbox_late", fmt.Sprintf("Posts that wait for a channel: %d, the oldest for %s.", outbox.Pending, span(now.Sub(*oldest))), *oldest,
			"They are kept, and tried again.", "`hubkeeper outbox ls` has the errors.",
		})
	}
	if outbox.DeadLetters > 0 {
		findings = append(findings, Finding{
			Level: Warning, Cause: "dead_letters", Summary: fmt.Sprintf("Posts that could not be delivered: %d.", outbox.DeadLetters),
			Next: "They are kept, and not tried again.", Help: "`hubkeeper outbox ls` has the errors, and `hubkeeper outbox retry` sends them again.",
		})
	}
	return findings
}
