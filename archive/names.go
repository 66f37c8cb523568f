// Package archive keeps what past generations said, in forms that people and agents can read.
package archive

import "fmt"

// MarkdownName is a generation's summary within its conversation's archive. The names sort by generation.
func MarkdownName(generation int) string { return fmt.Sprintf("%04d.md", generation) }
