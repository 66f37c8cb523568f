package inbound

import (
	"context"
	"errors"
	"sync"
	"time"

	"hubkeeper/internal/channel"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
)

const (
	firstBackOff   = 100 * time.Millisecond
	longestBackOff = 30 * time.Second
	// stuckAfter is how long a connection may show no life before it is replaced. It is well over fetchTimeout.
	stuckAfter = 3 * time.Minute
	// reportEvery is how far the stored age of a healthy listener can lag.
	reportEvery    = 5 * time.Second
	maxDetailBytes = 500
	// heldRecheck is the safety net under the store's signal.
	heldRecheck = 2 * time.Second
)

var errStuck = errors.New("the connection showed no sign of life for " + stuckAfter.String())

// Account is how the store knows a chat's bot.
func Account(chat channel.Chat) store.ChatAccount {
	return store.ChatAccount{Channel: string(chat.Name()), Account: chat.Account()}
}

// Serve runs the inbox until ctx ends, and listens for it whenever no other host does.
func (in *Inbox) Serve(ctx context.Context, host string, lease time.Duration) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { in.Run(ctx) })
	in.awaitRelease(ctx)
	account := Account(in.chat)
	duty := store.Duty{Name: "listen " + account.Channel + " " + account.Account, Host: host, Term: lease}
	in.store.Perform(ctx, duty, func(ctx context.Context) {
		in.log.Info().Msg("this host listens")
		defer in.log.Info().Msg("this host no longer listens")
		l := &listener{Inbox: in, news: make(chan struct{}, 1)}
		var reporting sync.WaitGroup
		defer reporting.Wait()
		reporting.Go(func() { l.keepReporting(ctx, host) })
		l.keepListening(ctx)
	})
}

// awaitRelease keeps a restored copy from taking the messages that are meant for its original.
func (in *Inbox) awaitRelease(ctx context.Context) {
	resumed, unsubscribe := in.store.Subscribe(store.Outbound, "")
	defer unsubscribe()
	for ctx.Err() == nil {
		if held, err := in.store.ChannelsHeld(ctx); err == nil && !held {
			return
		}
		select {
		case <-ctx.Done():
		case <-resumed:
		case <-time.After(heldRecheck):
		}
	}
}

// listener is the channel.Inbox of one spell of holding the duty.
type listener struct {
	*Inbox
	// news asks for a report at once.
	news chan struct{}

	mu       sync.Mutex
	report   store.ListenerReport
	backOff  time.Duration
	watchdog *time.Timer
}

func (l *listener) keepListening(ctx context.Context) {
	for {
		err := l.listen(ctx)
		if ctx.Err() != nil || !pause(ctx, l.failed(failureOf(err))) {
			return
		}
	}
}

func (l *listener) listen(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stuckAfter, func() { cancel(errStuck) })
	defer watchdog.Stop()
	l.mu.Lock()
	l.watchdog = watchdog
	l.mu.Unlock()
	err := l.chat.Listen(ctx, l)
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// Accept puts the watchdog off, since a listener that works through a backlog polls no more until it is done.
func (l *listener) Accept(ctx context.Context, m channel.Incoming) error {
	l.mu.Lock()
	l.watchdog.Reset(stuckAfter)
	l.mu.Unlock()
	err := l.Inbox.Accept(ctx, m)
	if err != nil && ctx.Err() == nil {
		l.log.Warn().Err(err).Msg("cannot store a message, which is left with the service")
	}
	return err
}

func (l *listener) Alive() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.report.Failure != "" {
		l.log.Info().Msg("the listener works again")
	}
	if l.report.Failure != "" || l.report.AliveAt.IsZero() {
		store.Poke(l.news)
	}
	l.report, l.backOff = store.ListenerReport{AliveAt: time.Now()}, 0
	l.watchdog.Reset(stuckAfter)
}

// failed returns how long to wait.
func (l *listener) failed(failure channel.Failure) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backOff = min(max(2*l.backOff, firstBackOff), longestBackOff)
	if needsOperator(failure.Class) {
		l.backOff = max(l.backOff, time.Second)
	}
	wait := max(l.backOff, failure.RetryAfter)
	l.log.Warn().Str("class", string(failure.Class)).Str("error", failure.Detail).Stringer("retry_in", wait).Msg("the listener failed")
	// A dropped connection must not hide that the last answer was a conflict or a refusal.
	if needsOperator(failure.Class) || !needsOperator(channel.FailureClass(l.report.Failure)) {
		l.report.Failure, l.report.Detail = string(failure.Class), plaintext.Line(plaintext.Cut(failure.Detail, maxDetailBytes))
		store.Poke(l.news)
	}
	return wait
}

func needsOperator(class channel.FailureClass) bool {
	return class == channel.Revoked || class == channel.Conflict
}

func (l *listener) keepReporting(ctx context.Context, host string) {
	for ctx.Err() == nil {
		l.mu.Lock()
		report := l.report
		l.mu.Unlock()
		if err := l.store.ReportListener(ctx, Account(l.chat), host, report); err != nil && ctx.Err() == nil {
			l.log.Debug().Err(err).Msg("cannot store the listener's health")
		}
		select {
		case <-ctx.Done():
		case <-l.news:
		case <-time.After(reportEvery):
		}
	}
}

func failureOf(err error) channel.Failure {
	if failure, classified := errors.AsType[*channel.Failure](err); classified {
		return *failure
	}
	if err == nil {
		return channel.Failure{Class: channel.Transient, Detail: "the connection ended"}
	}
	return channel.Failure{Class: channel.Transient, Detail: err.Error()}
}

// pause reports whether ctx has outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
