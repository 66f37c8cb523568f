package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/schedule"
	"hubkeeper/internal/store"
)

const (
	mostSchedules = 20
	// mostSchedulesAnHour slows an agent that sets a new reminder in each reminder.
	mostSchedulesAnHour = 30
	shortestRepeat      = 5 * time.Minute
)

type newSchedule struct {
	When string `json:"when"          jsonschema:"'in 20m', 'at 2027-03-01T09:00', 'every 2h' or five cron fields"`
	Text string `json:"text"          jsonschema:"What you will be told then. Make it stand alone."`
	Zone string `json:"zone,omitzero" jsonschema:"IANA time zone; UTC by default"`
}

type scheduleName struct {
	Name string `json:"name"`
}

func scheduleTools() []tool {
	return []tool{
		define("create_schedule", "Have a message sent to you later, once or repeatedly, even after this session has ended.", createSchedule),
		define("list_schedules", "List the schedules that you have set.", listSchedules),
		define("cancel_schedule", "Cancel a schedule that you have set.", cancelSchedule),
	}
}

func createSchedule(ctx context.Context, c call, a newSchedule) (string, error) {
	if c.Lease.SideOf != "" {
		return "", errors.New("a run in a fresh session cannot set schedules: say in your reply what should follow")
	}
	draft := schedule.Draft{Name: store.NameAfter(c.Lease.Name, "own"), Conversation: c.Lease.Name, Spec: a.When, Zone: a.Zone, Text: a.Text}
	s, spec, err := draft.Resolve(time.Now())
	if err != nil {
		return "", err
	}
	if repeatsTooOften(spec, *s.NextAt) {
		return "", fmt.Errorf("runs must be at least %s apart: choose a slower schedule", shortestRepeat)
	}
	added, err := c.Store.AddOwnSchedule(ctx, c.Lease, s, mostSchedules, mostSchedulesAnHour)
	if err != nil {
		return "", err
	}
	if !added {
		return "", fmt.Errorf("you may have %d schedules, and set %d an hour: cancel one, or wait", mostSchedules, mostSchedulesAnHour)
	}
	return fmt.Sprintf("Set %s. It is first due at %s.", s.Name, s.NextAt.In(spec.Zone).Format(time.RFC3339)), nil
}

// repeatsTooOften looks at more runs than a day can hold at the shortest repeat.
func repeatsTooOften(spec schedule.Spec, at time.Time) bool {
	for range 24*time.Hour/shortestRepeat + 1 {
		next := spec.Next(at)
		if next.IsZero() {
			break
		}
		if next.Sub(at) < shortestRepeat {
			return true
		}
		at = next
	}
	return false
}

func listSchedules(ctx context.Context, c call, _ struct{}) (string, error) {
	own, err := c.Store.OwnSchedules(ctx, c.Lease)
	var lines []string
	for _, s := range own {
		state := "next at " + s.NextAt.UTC().Format(time.RFC3339)
		if s.Paused != "" {
			state = "paused: " + s.Paused
		}
		lines = append(lines, fmt.Sprintf("%s (%s, %s; %s): %s", s.Name, s.Spec, s.Zone, state, plaintext.Line(plaintext.Cut(s.Text, 300))))
	}
	return cmp.Or(strings.Join(lines, "\n"), "You have no schedules."), err
}

func cancelSchedule(ctx context.Context, c call, a scheduleName) (string, error) {
	own, err := c.Store.OwnSchedules(ctx, c.Lease)
	if err != nil {
		return "", err
	}
	for _, s := range own {
		if s.Name == a.Name {
			return "Cancelled.", c.Store.RemoveOwnSchedule(ctx, c.Lease, s)
		}
	}
	return "", fmt.Errorf("you have no schedule named %.80q: list_schedules shows yours", a.Name)
}
