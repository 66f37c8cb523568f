package schedule

import (
	"archive/zip"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func instant(t *testing.T, text string) time.Time {
	at, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return at
}

func TestKnownTimes(t *testing.T) {
	const newYork = "America/New_York"
	for _, c := range []struct{ spec, zone, from, want string }{
		{"30 2 * * *", newYork, "2027-03-13T12:00:00Z", "2027-03-14T03:00:00-04:00 2027-03-15T02:30:00-04:00"},
		{"30 1 * * *", newYork, "2027-11-06T12:00:00Z", "2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		{"30 1 * * *", newYork, "2027-11-07T06:10:00Z", "2027-11-08T01:30:00-05:00"},
		{"30 * * * *", newYork, "2027-11-07T05:00:00Z", "2027-11-07T01:30:00-04:00 2027-11-07T01:30:00-05:00"},
		{"@hourly", newYork, "2028-12-30T23:30:00Z", "2028-12-30T19:00:00-05:00 2028-12-30T20:00:00-05:00"},
		{"@daily", newYork, "2040-12-30T23:30:00Z", "2040-12-31T00:00:00-05:00 2041-01-01T00:00:00-05:00"},
		{"0 0 29 2 *", "", "2027-01-01T00:00:00Z", "2028-02-29T00:00:00Z"},
		{"@every 24h", newYork, "2027-03-13T17:00:00Z", "2027-03-14T13:00:00-04:00"},
		{"at 2027-03-14 02:30", newYork, "2027-01-01T00:00:00Z", "2027-03-14T03:00:00-04:00"},
		{"2027-05-01T09:00:00+02:00", "UTC", "2027-01-01T00:00:00Z", "2027-05-01T07:00:00Z"},
		{"in 2s", "UTC", "2027-01-01T00:00:00.5Z", "2027-01-01T00:00:03Z"},
	} {
		at := instant(t, c.from)
		spec, err := Parse(c.spec, c.zone, at)
		require.NoError(t, err)
		for want := range strings.FieldsSeq(c.want) {
			at = spec.Next(at)
			assert.Equal(t, want, at.In(spec.Zone).Format(time.RFC3339), c.spec)
		}
	}
}

func TestBadDraftsAreRefusedWithTheCause(t *testing.T) {
	for draft, cause := range map[Draft]string{
		{Spec: "0 0 30 2 *"}: "never comes", {Spec: ", * * * *"}: "never comes", {Spec: "TZ=UTC"}: "--tz", {Spec: " CRON_TZ=UTC 0 0 * * *"}: "--tz",
		{Spec: ""}: "empty", {Spec: "* * *"}: "5 fields", {Spec: "61 * * * *"}: "above maximum", {Spec: "@every 0s"}: "from 1s", {Spec: "@every"}: "from 1s",
		{Spec: "@at 2027-02-30T09:00"}: "real date", {Spec: "@at 2001-01-01T09:00"}: "has passed",
		{Spec: "@daily", Zone: "Mars/Olympus"}: "unknown time zone", {Spec: "@daily", Zone: "Local"}: "unknown time zone",
		{Spec: "@daily"}: "text is empty", {Spec: "@daily", Text: "x", To: "slack:#ops"}: "bad destination", {Spec: "@daily", Text: "x", Grace: "48h"}: "grace",
	} {
		draft.Name, draft.Conversation = "nightly", "ops"
		_, _, err := draft.Resolve(time.Now())
		assert.ErrorContains(t, err, cause, "%+v", draft)
	}
}

type transition struct {
	zone string
	at   time.Time
}

func transitionsOf2027(t *testing.T) (all []transition) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	require.NoError(t, err)
	zones, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	require.NoError(t, err)
	defer zones.Close()
	for _, file := range zones.File {
		zone, err := time.LoadLocation(file.Name)
		require.NoError(t, err)
		for _, at := time.Date(2027, 1, 2, 0, 0, 0, 0, zone).ZoneBounds(); at.Year() == 2027; _, at = at.ZoneBounds() {
			all = append(all, transition{file.Name, at})
		}
	}
	require.Greater(t, len(all), 300)
	return all
}

// watchClock finds a spec's firings by looking at the zone's clock every quarter of an hour.
func watchClock(zone *time.Location, from, until time.Time, minutes, hours []int) (firings []int64) {
	const step = 15 * time.Minute
	reading := func(at time.Time) time.Time {
		_, offset := at.In(zone).Zone()
		return at.UTC().Add(time.Duration(offset) * time.Second)
	}
	matches := func(wall time.Time) bool {
		return slices.Contains(minutes, wall.Minute()) && (hours == nil || slices.Contains(hours, wall.Hour()))
	}
	for at, highest := from.Add(step), reading(from); !at.After(until); at = at.Add(step) {
		fires := hours == nil && matches(reading(at))
		for hours != nil && highest.Before(reading(at)) {
			highest = highest.Add(step)
			fires = fires || matches(highest)
		}
		if fires {
			firings = append(firings, at.Unix())
		}
	}
	return firings
}

func TestPureNoTransitionOf2027LosesOrDoublesAFiring(t *testing.T) {
	transitions := transitionsOf2027(t)
	field := func(values []int) string {
		if values == nil {
			return "*"
		}
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ",")
	}
	rapid.Check(t, func(t *rapid.T) {
		minutes := rapid.SliceOfN(rapid.SampledFrom([]int{0, 15, 30, 45}), 1, 3).Draw(t, "minutes")
		hours := rapid.OneOf(rapid.Just([]int(nil)), rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 2, 3, 4, 12, 22, 23}), 1, 4)).Draw(t, "hours")
		for _, change := range transitions {
			from, until := change.at.Add(-26*time.Hour), change.at.Add(26*time.Hour)
			spec, err := Parse(field(minutes)+" "+field(hours)+" * * *", change.zone, from)
			require.NoError(t, err)
			var firings []int64
			for at := spec.Next(from); !at.After(until); at = spec.Next(at) {
				firings = append(firings, at.Unix())
			}
			require.Equal(t, watchClock(spec.Zone, from, until, minutes, hours), firings, "%s in %s", spec.Text, change.zone)
		}
	})
}

func TestDowntimeLeavesAtMostOneCatchUp(t *testing.T) {
	due, now := instant(t, "2027-01-01T09:00:00Z"), instant(t, "2027-01-05T09:40:00Z")
	for text, want := range map[string][2]string{
		"0 9 * * *": {"Jan 5 09:00", "Jan 6 09:00"}, "*/15 * * * *": {"Jan 5 09:30", "Jan 5 09:45"}, "0 9 1 * *": {"", "Feb 1 09:00"},
		"@every 30m": {"Jan 5 09:30", "Jan 5 10:00"}, "@every 72h": {"", "Jan 7 09:00"}, "@at 2027-01-01T09:00": {"", ""},
	} {
		spec, err := Parse(text, "UTC", due)
		require.NoError(t, err)
		var got [2]string
		latest, next := spec.CatchUp(due, now, time.Hour)
		for i, at := range []time.Time{latest, next} {
			if !at.IsZero() {
				got[i] = at.Format("Jan 2 15:04")
			}
		}
		assert.Equal(t, want, got, text)
	}
}
