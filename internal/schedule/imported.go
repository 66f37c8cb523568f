package schedule

import (
	"fmt"
	"time"

	"hubkeeper/internal/store"
)

// CheckImported holds the schedules of an export to the rules for new ones, except that a one-off may be overdue.
func CheckImported(conversation string, schedules []store.PortableSchedule) error {
	for _, portable := range schedules {
		s := portable.In(conversation)
		_, _, err := Draft{
			Name: s.Name, Conversation: conversation, Spec: s.Spec, Zone: s.Zone, Text: s.Text, To: string(s.Destination),
			Grace: s.Grace.String(), Check: s.Check.Command, CheckTimeout: s.Check.Timeout.String(),
		}.Resolve(time.Unix(0, 0))
		if err != nil {
			return fmt.Errorf("the schedule %.80q: %w", s.Name, err)
		}
	}
	return nil
}
