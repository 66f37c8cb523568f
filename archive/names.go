// Package archive keeps what past generations said: a summary for people and agents, and the original, compressed.
package archive

import "fmt"

// MarkdownName is a generation's summary within its conversation's archive. The names sort by generation.
func MarkdownName(generation int) string { return fmt.Sprintf("%04d.md", generation) }

// OriginalName is a generation's transcript, which `zstd -d` gives back byte for byte.
func OriginalName(generation int) string { return fmt.Sprintf("%04d.jsonl.zst", generation) }

// SideFilesName is a tar of the other files that the CLI kept for the generation.
func SideFilesName(generation int) string { return fmt.Sprintf("%04d.files.tar.zst", generation) }
