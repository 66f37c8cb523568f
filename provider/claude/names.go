package claude

import (
	"slices"

	"hubkeeper/internal/plaintext"
	"hubkeeper/provider"
)

// Names keeps the newest maxNameRecords, always with the newest of each field, and nameLimit bytes of each.
const (
	maxNameRecords = 256
	nameLimit      = 16 << 10
)

// nameFormat is how one kind of record carries a name.
type nameFormat struct {
	kind, member string
	field        provider.NameField
}

var (
	titleFormat = nameFormat{"custom-title", "customTitle", provider.Title}
	tagFormat   = nameFormat{"tag", "tag", provider.Tag}
	nameFormats = [...]nameFormat{
		titleFormat,
		tagFormat,
		{"ai-title", "aiTitle", provider.GeneratedTitle},
		{"summary", "summary", provider.GeneratedTitle},
	}
)

// Names implements provider.Transcript. A cursor past the end belongs to a file that was replaced, and starts over.
func (t *transcript) Names(cursor int64) ([]provider.NameRecord, int64, error) {
	if cursor < 0 || cursor > t.size {
		cursor = 0
	}
	lines := newLineReader()
	defer lines.release()
	lines.skipLong = true
	var records []provider.NameRecord
	err := lines.each(t, cursor, t.size, func(l line) error {
		name, found := parseName(l.data)
		if found {
			records = appendName(records, name)
		}
		// A last line with no newline may still be being written.
		if found || l.terminated {
			cursor = l.end
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	return records, cursor, nil
}

func appendName(records []provider.NameRecord, name provider.NameRecord) []provider.NameRecord {
	oldest, newest := -1, -1
	for i, earlier := range records {
		if earlier.Field == name.Field {
			if newest = i; oldest < 0 {
				oldest = i
			}
		}
	}
	if newest >= 0 && records[newest] == name {
		return records
	}
	if oldest >= 0 && len(records) >= maxNameRecords {
		records = slices.Delete(records, oldest, oldest+1)
	}
	return append(records, name)
}

// parseName reads a name record. It leaves any other line at the first member that rules it out, which makes
// a search for names little slower than a search for newlines.
func parseName(line []byte) (provider.NameRecord, bool) {
	var values [len(nameFormats)]rawValue
	format := -1
	s := newSkimmer(line)
	for name := range s.members() {
		switch string(name) {
		case "parentUuid", "message":
			return provider.NameRecord{}, false
		case "type":
			kind := s.value()
			format = slices.IndexFunc(nameFormats[:], func(f nameFormat) bool { return kind.is(f.kind) })
			if format < 0 {
				return provider.NameRecord{}, false
			}
		default:
			if i := slices.IndexFunc(nameFormats[:], func(f nameFormat) bool { return f.member == string(name) }); i >= 0 {
				values[i] = s.value()
			}
		}
	}
	if format < 0 || !s.atEnd() || !values[format].isString() && string(values[format]) != "null" {
		return provider.NameRecord{}, false
	}
	value, ok := values[format].text()
	return provider.NameRecord{Field: nameFormats[format].field, Value: plaintext.Cut(value, nameLimit)}, ok
}
