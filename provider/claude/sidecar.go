package claude

import (
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"hubkeeper/internal/agentfs"
	"hubkeeper/internal/plaintext"
	"hubkeeper/provider"
	"hubkeeper/provider/internal/jsonl"
)

// SideTitle returns the title that a live rename left beside a transcript, if it stands only there.
// Any title record, even an empty one, is newer than the sidecar or says the same.
func (Provider) SideTitle(home *agentfs.Dir, sessionID string) (string, error) {
	t, err := openSession(home, sessionID)
	if err != nil {
		return "", err
	}
	defer t.Close()
	name := path.Join(sideDir(t.path), sidecarName)
	if found, err := isRegular(home, name); !found {
		return "", err
	}
	records, _, err := t.Names(0)
	if err != nil || slices.ContainsFunc(records, func(r provider.NameRecord) bool { return r.Field == provider.Title }) {
		return "", err
	}
	file, _, err := home.OpenRegular(name, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return decodeSidecar(file), nil
}

func decodeSidecar(file io.Reader) (title string) {
	var sidecar struct {
		Title string `json:"customTitle"`
	}
	if json.UnmarshalRead(io.LimitReader(file, sdkWindow), &sidecar, jsonl.Lenient) != nil {
		sidecar.Title = "" // A damaged sidecar names nothing.
	}
	return plaintext.Cut(strings.TrimSpace(sidecar.Title), nameLimit)
}
