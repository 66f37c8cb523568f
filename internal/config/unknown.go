package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// slip is how many edits still make another program's kind of name, such as ANTHROPIC_APIKEY, a misspelling of ours.
const slip = 1

// UnknownName is a variable that looks like a setting and is none.
type UnknownName struct{ Name, Nearest string }

func (u UnknownName) String() string {
	return u.Name + " is not a setting, and has no effect; the nearest is " + u.Nearest
}

// UnknownNames returns, in name order, the variables with one of our prefixes that nothing reads,
// and any other that is one slip away from a setting.
func UnknownNames(env Environment) (unknown []UnknownName) {
	var known []string
	for _, s := range settings(&Config{}) {
		known = append(known, s.name)
		if s.secret {
			known = append(known, s.name+fileSuffix)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if slices.Contains(known, name) {
			continue
		}
		upper := strings.ToUpper(name)
		distance := func(other string) int { return levenshtein.ComputeDistance(upper, other) }
		nearest := slices.MinFunc(known, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
		if strings.HasPrefix(upper, "HUBKEEPER_") || strings.HasPrefix(upper, "CLAUDE_TRANSCRIPT_") || distance(nearest) <= slip {
			unknown = append(unknown, UnknownName{name, nearest})
		}
	}
	return unknown
}
