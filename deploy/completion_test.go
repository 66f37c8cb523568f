package deploy_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/testbed"
)

// completers print, one a line, what the script in ./script offers at the end of $LINE.
var completers = map[string]string{
	"bash": `. ./script; read -ra COMP_WORDS <<<"$LINE"; [[ $LINE == *' ' ]] && COMP_WORDS+=(''); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		_hubkeeper hubkeeper "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\n' "${COMPREPLY[@]}"`,
	// zsh's own _describe works only in a line editor.
	"zsh": `compdef() { :; }; _describe() { print -rl -- ${${(P)2}%%:*}; }; . ./script
		words=("${(@s: :)LINE}"); CURRENT=$#words; _hubkeeper`,
	"fish": `source script; complete -C "$LINE" | cut -f1`,
}

func TestCompletionsOfferEveryCommandThatHelpLists(t *testing.T) {
	t.Parallel()
	binary := testbed.Binary(t)
	listed := func(command ...string) (names []string) {
		help := newShell(t, ".").run(binary, append(command, "--help")...)
		for _, match := range regexp.MustCompile(`(?m)^  (?:`+strings.Join(command, " ")+` )?([a-z]+)  `).FindAllStringSubmatch(help, -1) {
			names = append(names, match[1])
		}
		require.NotEmpty(t, names, help)
		return names
	}
	for name, completer := range completers {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, os.WriteFile(filepath.Join(dir, "script"), []byte(newShell(t, dir).run(binary, "completion", name)), 0o600))
			offers := func(line string) []string {
				return strings.Fields(newShell(t, dir, "LINE="+line).run(name, "-c", completer))
			}
			assert.ElementsMatch(t, listed(), offers("hubkeeper "))
			assert.ElementsMatch(t, listed("archive"), offers("hubkeeper archive "))
			assert.ElementsMatch(t, []string{"bash", "zsh", "fish"}, offers("hubkeeper completion "))
			assert.ElementsMatch(t, []string{"--help", "--base", "--cli-dir"}, offers("hubkeeper image build --"))
		})
	}
}
