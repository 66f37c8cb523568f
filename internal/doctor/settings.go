package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"hubkeeper/internal/config"
)

func (e *exam) settings(context.Context) (findings []Finding) {
	if e.foreign {
		findings = warning("a daemon is running, and these are not its settings", useEnvFile)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Bad)) {
		if err := e.Bad[name]; e.shutOut(err) {
			findings = append(findings, warning(err.Error(), useEnvFile)...)
		} else {
			findings = append(findings, fault(err.Error(), "correct it: `serve` does not start with a bad setting")...)
		}
	}
	for _, text := range e.Warnings {
		findings = append(findings, warning(text, "correct it, or unset it")...)
	}
	for _, name := range config.UnknownNames(e.env) {
		findings = append(findings, warning(name.String(), "rename it, or unset it")...)
	}
	for _, line := range e.ignoredLines {
		findings = append(findings, warning(fmt.Sprintf("%s, line %d, has no effect", e.options.EnvFile, line),
			"write it as NAME=value, with no `export`")...)
	}
	if findings == nil {
		return ok("all are valid")
	}
	return findings
}
