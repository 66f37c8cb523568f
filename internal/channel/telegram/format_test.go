package telegram

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRenderedHTML(f *testing.F) {
	f.Add("# <b>a</b> **@b** ~~c~~ [`d` @e](https://example.org/?a&\"b)\n> ```c++\n> <f>\n\n| g | &lt; |")
	tag := regexp.MustCompile(`^<(/?)(b|i|s|code|pre|blockquote|a)(?: (?:href|class)="[^"<>]*")?>`)
	f.Fuzz(func(t *testing.T, markdown string) {
		for _, part := range new(Adapter).Split(markdown) {
			require.True(t, fits(part), part)
			html, open := render(part).html, []string{""}
			for _, piece := range strings.Split(html, "<")[1:] {
				found := tag.FindStringSubmatch("<" + piece)
				require.NotNil(t, found, html)
				if found[1] == "" {
					open = append(open, found[2])
					continue
				}
				require.Equal(t, open[len(open)-1], found[2], html)
				open = open[:len(open)-1]
			}
			require.Len(t, open, 1, html)
		}
	})
}
