package metrics

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/oncall"
	"hubkeeper/internal/store"
)

// sent is the outcome of a try that worked.
const sent channel.FailureClass = "sent"

// Sends counts this host's tries to send through a channel.
type Sends struct{ tries *prometheus.CounterVec }

// NewSends starts each series at zero.
func NewSends() Sends {
	tries := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: prefix + "sends_total", Help: "Tries to send a part of a post. After unknown, the part may arrive twice.",
	}, []string{"channel", "outcome"})
	for _, name := range texts(channel.Slack, channel.Telegram, channel.Webhook) {
		for _, outcome := range texts(sent, channel.Transient, channel.OutcomeUnknown, channel.BadMarkup, channel.Permanent, channel.Revoked) {
			tries.WithLabelValues(name, outcome)
		}
	}
	return Sends{tries}
}

// Count takes an empty class for a try that worked.
func (s Sends) Count(name channel.Name, class channel.FailureClass) {
	s.tries.WithLabelValues(string(name), string(cmp.Or(class, sent))).Inc()
}

// collectChannels sets no gauge unless it can read them all.
func (c fleetCollector) collectChannels(ctx context.Context, g gauges) error {
	outbox, err := c.Store.OutboxSummary(ctx)
	if err != nil {
		return err
	}
	listeners, err := c.Store.ChannelHealth(ctx)
	if err != nil {
		return err
	}
	g.set("outbox_pending", "Posts that are waiting to reach a channel.", float64(outbox.Pending))
	g.set("outbox_oldest_seconds", "The longest that a post has waited to reach a channel.", age(outbox.OldestPending, time.Now()))
	g.set("dead_letters", "Posts that were given up, and that no operator has retried or dropped.", float64(outbox.DeadLetters))
	byChannel := map[string][]store.ListenerHealth{}
	for _, listener := range listeners {
		byChannel[listener.Channel] = append(byChannel[listener.Channel], listener)
	}
	for name, bots := range byChannel {
		setListenerHealth(g, name, bots)
	}
	return nil
}

// setListenerHealth reports the worst of a channel's bots.
func setListenerHealth(g gauges, name string, bots []store.ListenerHealth) {
	silent := 0.0
	for _, bot := range bots {
		silent = max(silent, bot.SilentSeconds)
	}
	g.setFor("channel_silent_seconds", "The age of the last good poll or sign of life on a socket. Absent for a channel that is off.",
		prometheus.Labels{"channel": name}, silent)
	g.setFor("channel_gap", "1 for a day after messages from a channel may have been missed.",
		prometheus.Labels{"channel": name}, oneIf(slices.ContainsFunc(bots, oncall.HasRecentGap)))
	for _, class := range texts(channel.Conflict, channel.Revoked) {
		failing := slices.ContainsFunc(bots, func(bot store.ListenerHealth) bool { return bot.Failure == class })
		g.setFor("channel_failing", "1 while something else takes the bot's messages, or the service refuses its token.",
			prometheus.Labels{"channel": name, "class": class}, oneIf(failing))
	}
}
