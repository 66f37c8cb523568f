package sample

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// step is one turn of the story: a question, the tool call that it leads to, and the answer's first line.
type step struct {
	question, answer string
	tool             string
	input            map[string]string
}

var services = []string{"checkout", "search", "billing", "gateway", "mobile-api", "notifier"}

var opening = step{
	question: "You run our release checklist from now on: nothing ships without green tests and a rollback plan.",
	answer:   "Understood. I will check the tests and the rollback plan before every release.",
	tool:     "Bash",
	input:    map[string]string{"command": "make test"},
}

// routines are formats that take a build's name, or for the command a service's.
var routines = []struct{ question, command, answer string }{
	{"Is %s ready to ship?", "make test SERVICE=%s", "Yes, %s passed every test and has a rollback plan."},
	{"Please put %s on staging.", "./deploy staging %s", "Staging now runs %s, and its smoke tests pass."},
	{"Why was %s slow in CI?", "./ci timings %s", "A cold cache slowed %s; the tests themselves are fine."},
	{"Rehearse the rollback of %s.", "./deploy rollback --dry-run %s", "The rollback of %s works, and takes under a minute."},
	{"Start the canary for %s.", "./deploy canary --share 5 %s", "The canary for %s has 5%% of the traffic and no new errors."},
}

func (s *session) routine(service, build string) step {
	routine := routines[s.random.IntN(len(routines))]
	return step{
		question: fmt.Sprintf(routine.question, build),
		answer:   fmt.Sprintf(routine.answer, build),
		tool:     "Bash",
		input:    map[string]string{"command": fmt.Sprintf(routine.command, service)},
	}
}

func dashboard(service, build string) step {
	return step{
		question: "How does the dashboard look for " + build + "?",
		answer:   "The dashboard for " + build + " shows steady latency and no new errors.",
		tool:     "Read",
		input:    map[string]string{"file_path": "/workspace/dashboards/" + service + ".png"},
	}
}

var remarks = []string{
	"The schema migration only adds columns, so the previous version can still run against it.",
	"One test needed a retry: \"renews an expired token\" is flaky, and its owner knows.",
	"The changelog is drafted, with the Japanese release note (リリースノート) still to be reviewed.",
	"Latency at the 99th percentile stays within budget, at about 180 ms.",
	"No dependency changed since the last release, and the image scan found nothing new.",
	"The new feature flag is off by default, so it can be turned on one region at a time.",
	"The on-call engineer has the rollback command, and the previous image is still in the registry.",
	"Disk use on the build runners is at 71% — worth a clean-up before Friday.",
}

func (s *session) remarks() string {
	if s.spec.ProseBytes > 0 {
		return s.prose()
	}
	var lines []string
	for _, i := range s.random.Perm(len(remarks))[:3+s.random.IntN(4)] {
		lines = append(lines, "- "+remarks[i])
	}
	return strings.Join(lines, "\n")
}

var (
	syllables  = strings.Fields("a to re in ka lo mi sen dar ul ve po ti na es or bu che fi gra")
	separators = append(slices.Repeat([]string{" "}, 40), ", ", ", ", ". ", ". ", ".\n\n", "\n- ", ` "so" `, " `x.y()` ", " — ", " café ")
)

// prose has a few words that are everywhere and many that are rare, as a language does.
func (s *session) prose() string {
	vocabulary := rand.NewZipf(s.random, 1.1, 2, 50_000)
	var text strings.Builder
	for text.Len() < s.spec.ProseBytes {
		for rank := int(vocabulary.Uint64()) + 1; rank > 0; rank /= len(syllables) {
			text.WriteString(syllables[rank%len(syllables)])
		}
		text.WriteString(separators[s.random.IntN(len(separators))])
	}
	return text.String()
}

var checks = []string{"accepts a valid order", "retries after a timeout", "renews an expired token", "rejects a bad signature", "drains on shutdown"}

func (s *session) log(service string) string {
	if s.spec.ProseBytes > 0 {
		return ""
	}
	var log strings.Builder
	for shard := range 8 + s.random.IntN(80) {
		fmt.Fprintf(&log, "✓ %s/shard-%02d %q passed in %d ms\n", service, shard, checks[s.random.IntN(len(checks))], s.random.IntN(900))
	}
	return log.String()
}
