package pollloop

import (
	"context"
	"reflect"
	"time"

	"hubkeeper/internal/runstate"
)

// reportInterval is how far behind `why` and `logs` can be.
const reportInterval = 500 * time.Millisecond

type runReport struct {
	activity runstate.Snapshot
	stderr   string
}

// reportRuns keeps the database's picture of this host's runs fresh, off every turn's path. A quiet run costs no write.
func (l *Loop) reportRuns(ctx context.Context) {
	var stored map[string]runReport
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reportInterval):
		}
		before := stored
		stored = map[string]runReport{}
		for _, d := range l.driversNow() {
			r := d.run.Load()
			if r == nil {
				continue
			}
			report := runReport{d.evidence(r), r.stderr.String()}
			if report.activity.Phase == runstate.Idle {
				l.stopIfAccessChanged(r)
			}
			d.stopIfMoved(ctx, r)
			if reflect.DeepEqual(report, before[r.id]) || l.opts.Store.ReportRun(ctx, report.activity, report.stderr) == nil {
				stored[r.id] = report
			}
		}
	}
}
