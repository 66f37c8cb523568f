package claude

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"hubkeeper/internal/agentfs"
	"hubkeeper/provider"
	"hubkeeper/provider/internal/jsonl"
)

// sdkWindow is how much of a transcript's end the vendor's SDKs search for names.
const sdkWindow = 64 << 10

// sidecarName is the file in a session's side folder that holds a copy of its title.
const sidecarName = "custom-title.json"

// WriteNames implements provider.Maintenance. It leaves a file that holds no conversation as it is.
func (Provider) WriteNames(_ context.Context, site provider.Site, sessionID string, names provider.Names) (int64, error) {
	t, err := openSession(site.Home, sessionID)
	if err != nil {
		return 0, err
	}
	defer t.Close()
	missing, err := t.missingNames(sessionID, names)
	if err != nil {
		return 0, err
	}
	cursor := t.size
	if len(missing) > 0 {
		if cursor, err = appendDurably(site.Home, t.path, missing); err != nil {
			return 0, fmt.Errorf("write the names of session %s: %w", sessionID, err)
		}
	}
	return cursor, updateSidecar(site.Home, path.Join(sideDir(t.path), sidecarName), names.Title)
}

// missingNames returns what to append for the SDKs to see names, if anything.
func (t *transcript) missingNames(sessionID string, names provider.Names) ([]byte, error) {
	if resumable, err := t.Resumable(); !resumable {
		return nil, err
	}
	tail := make([]byte, min(t.size, sdkWindow))
	if _, err := t.ReadAt(tail, t.size-int64(len(tail))); err != nil {
		return nil, err
	}
	var past []provider.NameRecord
	if names.Title == "" || names.Tag == "" {
		var err error
		if past, _, err = t.Names(0); err != nil {
			return nil, err
		}
	}
	var records []byte
	allSeen := true
	for _, name := range formatted(names) {
		wasSet := slices.ContainsFunc(past, func(r provider.NameRecord) bool { return r.Field == name.field && r.Value != "" })
		if name.value != "" || wasSet {
			records = name.appendRecord(records, sessionID)
			allSeen = allSeen && name.isSeenIn(tail, t.size <= sdkWindow)
		}
	}
	// Both names are written if either is, since one could push the other out of the window.
	if allSeen {
		return nil, nil
	}
	if !bytes.HasSuffix(tail, []byte("\n")) {
		records = slices.Insert(records, 0, '\n')
	}
	return records, nil
}

type formattedName struct {
	nameFormat
	value string
}

func formatted(names provider.Names) []formattedName {
	return []formattedName{{titleFormat, names.Title}, {tagFormat, names.Tag}}
}

// opening is how the name's record starts. The Python SDK needs exactly this: compact, with the type first.
func (n formattedName) opening() []byte {
	// The only error is invalid UTF-8, which is replaced all the same.
	opening, _ := jsontext.AppendQuote([]byte(`{"type":"`+n.kind+`","`+n.member+`":`), n.value)
	return opening
}

func (n formattedName) appendRecord(records []byte, sessionID string) []byte {
	return fmt.Appendf(records, `%s,"sessionId":%q}`+"\n", n.opening(), sessionID)
}

// isSeenIn reports whether the last mention of the name's member is a whole record with its value.
// The SDKs search bytes, so a later mention inside a tool's input can hide the record.
func (n formattedName) isSeenIn(tail []byte, wholeFile bool) bool {
	mention := bytes.LastIndex(tail, []byte(`"`+n.member+`":`))
	if mention < 0 {
		return false
	}
	start := bytes.LastIndexByte(tail[:mention], '\n') + 1
	line, _, _ := bytes.Cut(tail[start:], []byte("\n"))
	_, sound := parseWholeName(line)
	return sound && (start > 0 || wholeFile) && bytes.HasPrefix(line, n.opening())
}

// appendDurably returns the file's new size.
func appendDurably(home *agentfs.Dir, name string, data []byte) (int64, error) {
	file, info, err := home.OpenRegular(name, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return 0, err
	}
	_, err = file.Write(data)
	return info.Size() + int64(len(data)), errors.Join(err, file.Sync(), file.Close())
}

// sideDir is the folder in which the CLI keeps a transcript's side files.
func sideDir(transcriptPath string) string {
	return strings.TrimSuffix(transcriptPath, extension)
}

// updateSidecar keeps the CLI's own copy of the title, if it made one, from bringing an old title back.
func updateSidecar(home *agentfs.Dir, name, title string) error {
	if found, err := isRegular(home, name); !found {
		return err
	}
	if title == "" {
		return home.Remove(name)
	}
	want, err := json.Marshal(map[string]string{titleFormat.member: title}, jsonl.Lenient)
	if err != nil {
		return err
	}
	file, _, err := home.OpenRegular(name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	have, err := io.ReadAll(io.LimitReader(file, int64(len(want))+1))
	if err != nil || bytes.Equal(have, want) {
		return err
	}
	return publishBytes(home, name, want)
}

func publishBytes(home *agentfs.Dir, name string, data []byte) error {
	return home.Publish(name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
