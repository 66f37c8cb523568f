package pollloop

import (
	"context"
	"time"

	"hubkeeper/internal/runstate"
)

// movePatience is how long a silent model may hold up a conversation that has moved to another provider.
const movePatience = 10 * time.Second

// stuckOnModel reports whether a turn is waiting for a vendor that fails or says nothing.
func stuckOnModel(run runstate.Snapshot, now time.Time) bool {
	silent := len(run.Tools) == 0 && now.Sub(run.ProgressAt) > movePatience
	return run.Phase == runstate.Working && (run.Retrying.Cause != "" || silent)
}

// stopIfMoved ends a stuck run whose conversation now belongs to another provider, since a CLI's own retries and timeouts
// take minutes. The turn spends no attempt, and goes on in the successor. One that makes progress is left to finish.
func (d *driver) stopIfMoved(ctx context.Context, r *run) {
	if !stuckOnModel(r.activity.snapshot(), time.Now()) {
		return
	}
	conversation, err := d.opts.Store.Conversation(ctx, d.lease.Name)
	if err != nil {
		return // The next round asks again.
	}
	if next, err := d.opts.Agents.Get(ctx, conversation.Agent); err == nil && next.Provider != r.agent.Provider {
		r.askStop(runstate.Stop{Reason: runstate.Reconfigured, Detail: "its agent now runs on " + string(next.Provider)})
	}
}
