package oncall

import (
	"fmt"

	"hubkeeper/internal/store"
)

// ScheduleFindings has one warning for the schedules that have paused themselves, if any has.
func ScheduleFindings(halted store.Halted) []Finding {
	if halted.Count == 0 {
		return nil
	}
	f := Finding{
		Level: Warning, Cause: "schedule_paused", Summary: sentence("the schedule " + halted.Name + " has paused itself: " + halted.Why),
		Next: "It does not run until it is resumed.",
		Help: fmt.Sprintf("`hubkeeper schedule show %[1]s` has its runs. Then `hubkeeper schedule resume %[1]s`, or `pause` to leave it off.", halted.Name),
	}
	if halted.Count > 1 {
		f.Summary += fmt.Sprintf(" It is one of %d, which `hubkeeper schedule ls` lists.", halted.Count)
	}
	return []Finding{f}
}
