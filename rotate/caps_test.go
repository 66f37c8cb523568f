package rotate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"hubkeeper/internal/config"
	"hubkeeper/internal/store"
)

const (
	day      = 24 * time.Hour
	sizeCap  = 12582912
	longPast = 4000 * day
)

var testNow = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

func usedSession(bytes int64, age time.Duration) Snapshot {
	return Snapshot{Session: store.Session{ID: "s", Generation: 1, Turns: 1}, Resumable: true, Bytes: bytes, Started: testNow.Add(-age)}
}

func capsFor(t *testing.T, pairs ...string) Caps {
	settings, err := config.Load(config.ParseEnvironment(append(pairs, "HUBKEEPER_DATA_DIR=/data")))
	require.NoError(t, err)
	return Caps{Bytes: settings.RotateBytes, Age: settings.RotateAge}
}

func TestTheAgeCapIsPassedOnlyBeyondItsLine(t *testing.T) {
	const variable = "CLAUDE_TRANSCRIPT_ROTATE_AGE_DAYS"
	for setting, line := range map[string]time.Duration{
		"UNSET=": 14 * day, variable + "=": 14 * day, variable + "= ": 14 * day, variable + "=fortnight": 14 * day,
		variable + "=0.5": 12 * time.Hour, variable + "=30": 30 * day,
	} {
		caps := capsFor(t, setting)
		assert.Empty(t, caps.Due(usedSession(1, line), testNow), setting)
		assert.Equal(t, store.ReasonAge, caps.Due(usedSession(1, line+time.Millisecond), testNow), setting)
	}
}

func TestAnAgeCapOfZeroOrLessIsOffAndTheSizeCapStillHolds(t *testing.T) {
	for _, days := range []string{"0", "0.0", "-1", "-0.5"} {
		caps := capsFor(t, "CLAUDE_TRANSCRIPT_ROTATE_AGE_DAYS="+days)
		assert.Empty(t, caps.Due(usedSession(sizeCap, longPast), testNow), days)
		assert.Equal(t, store.ReasonSize, caps.Due(usedSession(sizeCap+1, longPast), testNow), days)
	}
}

func TestAnUndatedSessionHasNoAge(t *testing.T) {
	undated := usedSession(1, 0)
	undated.Started = time.Time{}
	assert.Empty(t, capsFor(t).Due(undated, testNow))
}

func TestAMissingTranscriptIsRescuedOnlyIfSomethingWasInIt(t *testing.T) {
	for session, want := range map[store.Session]store.Reason{
		{Generation: 1, Origin: store.OriginNew}:                    "",
		{ID: "s", Generation: 1, Origin: store.OriginNew}:           "",
		{ID: "s", Generation: 1, Origin: store.OriginNew, Turns: 1}: store.ReasonMissing,
		{ID: "s", Generation: 1, Origin: store.OriginImported}:      store.ReasonMissing,
		{ID: "s", Generation: 2, Origin: store.OriginSeeded}:        store.ReasonMissing,
	} {
		assert.Equal(t, want, capsFor(t).Due(Snapshot{Session: session}, testNow), "%+v", session)
	}
}

func TestNoCapRotatesABareSuccessor(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		caps := Caps{Bytes: rapid.Int64Range(1, 1<<30).Draw(t, "cap"), Age: time.Duration(rapid.Int64Range(0, int64(longPast)).Draw(t, "age cap"))}
		successor := usedSession(rapid.Int64Range(1, 1<<30).Draw(t, "bytes"), time.Duration(rapid.Int64Range(0, int64(longPast)).Draw(t, "age")))
		successor.Session = store.Session{ID: "s", Generation: 2, Origin: store.OriginSeeded}
		require.Empty(t, caps.Due(successor, testNow))
	})
}
