package pollloop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"hubkeeper/internal/store"
)

const (
	// shellWait bounds the wait for a slot and a container.
	shellWait = time.Minute
	// shellPoll notices a container that a turn has started, and a claim by another host.
	shellPoll = 100 * time.Millisecond
)

// Shell returns a stream to a new shell in the conversation's sandbox, which it wakes if need be. ctx bounds the opening alone.
func (l *Loop) Shell(ctx context.Context, name string) (io.ReadWriteCloser, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, shellWait, fmt.Errorf("no container was ready within %s: see `hubkeeper status`", shellWait))
	defer cancel()
	conversation, err := l.opts.Store.Conversation(ctx, name)
	if err != nil {
		return nil, err
	}
	visit := l.visits.begin(conversation.ID)
	store.Poke(l.again)
	var stream io.ReadWriteCloser
	r, err := l.awaitRun(ctx, name, visit)
	if err == nil {
		l.visits.use(visit)
		stream, err = r.sandbox.Shell(ctx)
	}
	if err != nil {
		l.visits.end(visit)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, err
	}
	return &openShell{stream, &l.visits, visit}, nil
}

func (l *Loop) awaitRun(ctx context.Context, name string, visit *visit) (*run, error) {
	for woken := false; ; {
		conversation, err := l.opts.Store.Conversation(ctx, name)
		if err != nil {
			return nil, err
		}
		if conversation.Host != "" && conversation.Host != l.opts.Host {
			return nil, store.OwnedElsewhere{Host: conversation.Host}
		}
		if r := l.liveRun(conversation.ID); r != nil {
			return r, nil
		}
		if _, draining := l.Load(); draining {
			return nil, errors.New("this host is draining, and starts no container: `hubkeeper resume` undoes that")
		}
		if woken {
			return nil, fmt.Errorf("the container ended as soon as it started: see `hubkeeper logs %s`", name)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case err := <-visit.woken:
			if woken = true; err != nil {
				return nil, err
			}
		case <-time.After(shellPoll):
		}
	}
}

func (l *Loop) liveRun(conversation int64) *run {
	for _, d := range l.driversNow() {
		if r := d.run.Load(); d.lease.ID == conversation && r != nil && r.activity.snapshot().Launched && r.stopAsked.Err() == nil {
			return r
		}
	}
	return nil
}

// claimForShells goes ahead of mail, and returns how many conversations still want a slot for a shell.
func (l *Loop) claimForShells(ctx, asking context.Context) (unserved int, err error) {
	claimant := l.claimant()
	wanted := slices.DeleteFunc(l.visits.waiting(), func(id int64) bool { return slices.Contains(claimant.Held, id) })
	if len(wanted) == 0 {
		return 0, nil
	}
	asked := time.Now()
	leases, err := l.opts.Store.ClaimThese(asking, claimant, wanted, max(0, l.slots.free()))
	for _, lease := range leases {
		l.startDriver(ctx, lease, asked, l.slots.take())
	}
	return len(wanted) - len(leases), err
}

// wakeForShell holds the slot as a turn does, since an operator waits.
func (d *driver) wakeForShell(ctx context.Context) error {
	if d.isDraining() || !d.slots.work(d.slot) {
		return errGiveWay
	}
	defer d.markResting()
	err := d.wakeIdle(ctx)
	d.visits.answer(d.lease.ID, err)
	return unlessSetback(err)
}

func (d *driver) shellUntil() time.Time { return d.visits.sparedUntil(d.lease.ID) }

// openShell keeps its container spared for as long as the operator types.
type openShell struct {
	io.ReadWriteCloser
	visits *visits
	visit  *visit
}

func (s *openShell) Write(p []byte) (int, error) {
	s.visits.use(s.visit)
	return s.ReadWriteCloser.Write(p)
}

func (s *openShell) Close() error {
	s.visits.end(s.visit)
	return s.ReadWriteCloser.Close()
}
