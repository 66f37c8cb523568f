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
	if findings = append(findings, e.tokenFindings()...); findings == nil {
		return ok("all are valid")
	}
	return findings
}

// shortestToken makes guessing hopeless, though the API does not limit tries.
const shortestToken = 16

func (e *exam) tokenFindings() (findings []Finding) {
	full, _ := e.Token() // The daemon's check reports one that cannot be read.
	if err := e.CheckReadToken(full); err != nil {
		findings = fault(err.Error(), "correct it: `serve` does not start with it")
	}
	for _, t := range []struct{ name, value string }{{"the API token", full}, {"HUBKEEPER_READ_TOKEN", e.ReadToken}} {
		if t.value != "" && len(t.value) < shortestToken {
			findings = append(findings, warning(fmt.Sprintf("%s has under %d characters, so it could be guessed", t.name, shortestToken),
				"replace it, for instance with the output of `openssl rand -hex 16`")...)
		}
	}
	return findings
}
