package config

import (
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"unicode/utf8"

	"hubkeeper/internal/lazy"
	"hubkeeper/internal/plaintext"
)

const maxEnvFileBytes = 1 << 20

// This is systemd's EnvironmentFile syntax. The dotenv libraries do not fit: they expand $NAME and cut at " #",
// which changes passwords, and their errors quote the file.
var (
	assignment = lazy.Regexp(`^[ \t]*([A-Za-z_]\w*)[ \t]*=[ \t]*`)
	filler     = lazy.Regexp(`^[ \t]*([#;].*)?\n`)
	// A value is any number of quoted parts, and then a bare one, in which quotes are plain characters.
	quotedPart   = lazy.Regexp(`(?s)^(?:'([^']*)'|"((?:[^"\\]|\\.)*)")[ \t]*`)
	barePart     = lazy.Regexp(`(?s)^((?:[^\\\n]|\\.)*?)[ \t]*\n`)
	bareEscape   = lazy.Regexp(`\\(?:\n|(.))`)
	quotedEscape = lazy.Regexp("\\\\(?:\n|([\"\\\\`$]))")
)

// WithFile returns env with a systemd environment file's variables on top, and without env's own secrets:
// a service never has those, and they must not go to the addresses in the file.
// ignored are the numbers of the lines that systemd would pass over, such as `export NAME=value`.
func (env Environment) WithFile(path string) (merged Environment, ignored []int, err error) {
	text, err := readEnvFile(path)
	if err != nil {
		return nil, nil, err
	}
	merged = Environment{}
	maps.Copy(merged, env)
	for _, s := range settings(&Config{}) {
		if s.secret {
			delete(merged, s.name)
			delete(merged, s.name+fileSuffix)
		}
	}
	for line := 1; text != ""; {
		_, rest, _ := strings.Cut(text, "\n")
		if match := assignment().FindStringSubmatch(text); match != nil {
			var closed bool
			if merged[match[1]], rest, closed = cutValue(text[len(match[0]):]); !closed {
				return nil, nil, fmt.Errorf("%s, line %d: a quote is not closed", path, line)
			}
			if !utf8.ValidString(merged[match[1]]) {
				return nil, nil, fmt.Errorf("%s, line %d: systemd takes only UTF-8: save the file as that", path, line)
			}
		} else if !filler().MatchString(text) {
			ignored = append(ignored, line)
		}
		line += strings.Count(text[:len(text)-len(rest)], "\n")
		text = rest
	}
	return merged, ignored, nil
}

// readEnvFile ends the text in a blank line, so that even a last line with a continuation is whole.
func readEnvFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(plaintext.Decode(file), maxEnvFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(text) > maxEnvFileBytes {
		return "", fmt.Errorf("%s is over 1 MiB, which is too large for an environment file", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)) + "\n\n", nil
}

func cutValue(text string) (value, rest string, closed bool) {
	var parts strings.Builder
	for text[0] == '"' || text[0] == '\'' {
		match := quotedPart().FindStringSubmatch(text)
		if match == nil {
			return "", "", false
		}
		parts.WriteString(match[1] + quotedEscape().ReplaceAllString(match[2], "$1"))
		text = text[len(match[0]):]
	}
	match := barePart().FindStringSubmatch(text)
	return parts.String() + bareEscape().ReplaceAllString(match[1], "$1"), text[len(match[0]):], true
}
