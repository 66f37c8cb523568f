package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzSpec(f *testing.F) {
	for _, text := range []string{"30 2 * * 1-5", "*/7 * 29 feb ?", "@daily", "every 90m", "@in 20m", "@at 2027-03-28T02:30", "2027-03-01 09:00:00+02:00"} {
		f.Add(text, "Europe/Berlin")
	}
	f.Add("0 0 * * *", "America/Santiago")
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text, zone string) {
		spec, err := Parse(text, zone, now)
		if err != nil {
			return
		}
		next := spec.Next(now)
		require.True(t, next.After(now) || next.IsZero() && !spec.Repeats(), next)
		stored, err := Parse(spec.Text, spec.Zone.String(), now.Add(time.Hour))
		require.NoError(t, err)
		require.True(t, stored.Next(now).Equal(next), "what is stored means the same later")
	})
}
