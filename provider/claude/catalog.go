package claude

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"hubkeeper/provider"
	"hubkeeper/provider/internal/jsonl"
	"hubkeeper/provider/internal/sessionfile"
)

var _ provider.Catalog = Provider{}

var errNotSession = errors.New("the CLI finds only a file that is named after its session's id")

// Find implements provider.Catalog. dir is a config folder, its projects folder, or one project's.
func (Provider) Find(dir string) ([]string, []*fs.PathError, error) {
	projects := filepath.Join(dir, filepath.Base(projectsDir))
	info, err := os.Stat(projects)
	isConfig := err == nil && info.IsDir()
	if isConfig {
		dir = projects
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, err
	}
	var found finding
	if !isConfig && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return sessionIDOf(e.Name()) != "" }) {
		found.inProject(dir, entries)
	} else {
		found.inProjects(dir, entries)
	}
	if !isConfig && len(found.Paths) == 0 {
		return nil, nil, fmt.Errorf("%w: Claude Code keeps them as projects/PROJECT/ID.jsonl", provider.ErrNoSessions)
	}
	return found.Paths, found.Odd, nil
}

type finding struct{ sessionfile.Finding }

func (f *finding) inProjects(dir string, projects []fs.DirEntry) {
	for _, project := range projects {
		path := filepath.Join(dir, project.Name())
		if project.Type() == fs.ModeSymlink {
			f.PassOver(path, sessionfile.ErrSymlink)
		} else if project.IsDir() {
			entries, err := os.ReadDir(path)
			if err != nil {
				f.PassOver(path, errors.Unwrap(err))
			}
			f.inProject(path, entries)
		}
	}
}

func (f *finding) inProject(dir string, entries []fs.DirEntry) {
	for _, entry := range entries {
		switch name := entry.Name(); {
		case !strings.HasSuffix(name, extension), strings.HasPrefix(name, "agent-"):
			// Older versions keep a subagent's transcript beside the sessions.
		case sessionIDOf(name) == "":
			f.PassOver(filepath.Join(dir, name), errNotSession)
		default:
			f.Add(dir, entry)
		}
	}
}

// sessionIDOf returns the id that a transcript is named after, or nothing.
func sessionIDOf(path string) string {
	if id, found := strings.CutSuffix(filepath.Base(path), extension); found && sessionfile.IsID(id) {
		return id
	}
	return ""
}

// Load implements provider.Catalog. The format has no header to tell it by.
func (p Provider) Load(_ string, file io.ReaderAt, size int64) (provider.Transcript, error) {
	return p.Read(file, size), nil
}

// Label implements provider.Catalog.
func (Provider) Label(path string, t provider.Transcript) (provider.Label, error) {
	records, _, err := t.Names(0)
	return label(path, records, sidecarTitle(path)), err
}

func label(path string, records []provider.NameRecord, sidecar string) provider.Label {
	names := provider.Label{ID: sessionIDOf(path), Names: provider.Names{Title: sidecar}, Source: provider.FromSidecar}
	generated := ""
	for _, record := range records {
		switch record.Field {
		case provider.Title:
			names.Title, names.Source = record.Value, provider.FromPerson
		case provider.GeneratedTitle:
			generated = record.Value
		case provider.Tag:
			names.Tag = record.Value
		}
	}
	if names.Title == "" {
		names.Title, names.Source = generated, provider.FromModel
	}
	if names.Title == "" {
		names.Source = ""
	}
	return names
}

// sidecarTitle is empty if there is no sidecar, or one that the vendor's tools could not read either.
func sidecarTitle(transcriptPath string) string {
	file, _, err := sessionfile.Open(filepath.Join(sideDir(transcriptPath), sidecarName))
	if err != nil {
		return ""
	}
	defer file.Close()
	return decodeSidecar(file)
}

func readSmallJSON(path string, value any) error {
	file, _, err := sessionfile.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return json.UnmarshalRead(io.LimitReader(file, nameLimit), value, jsonl.Lenient)
}
