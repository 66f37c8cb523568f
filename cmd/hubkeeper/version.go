package main

import (
	"runtime"

	"hubkeeper/internal/build"
)

type versionCommand struct{ report }

func (c versionCommand) Run() error {
	return c.print(struct {
		Version string `json:"version"`
		Go      string `json:"go"`
	}{build.Version, runtime.Version()}, func(t *table) { t.say("hubkeeper %s (%s)", build.Version, runtime.Version()) })
}
