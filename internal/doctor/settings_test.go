package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/config"
)

func TestAShortTokenIsAWarningAndAReadTokenThatCouldActAFault(t *testing.T) {
	const long = "0123456789abcdef"
	for _, c := range []struct {
		full, read string
		want       []Verdict
	}{
		{long, "", []Verdict{OK}},
		{long, long + "2", []Verdict{OK}},
		{long[1:], "r", []Verdict{Warning, Warning}},
		{long, long, []Verdict{Fault}},
	} {
		e, err := newExam(Options{Env: config.Environment{"HUBKEEPER_DATA_DIR": t.TempDir(), "HUBKEEPER_API_TOKEN": c.full, "HUBKEEPER_READ_TOKEN": c.read}})
		require.NoError(t, err)
		var verdicts []Verdict
		for _, finding := range e.settings(t.Context()) {
			verdicts = append(verdicts, finding.Verdict)
		}
		assert.Equal(t, c.want, verdicts, c)
	}
}
