package jsonl

import (
	"bufio"
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
)

func FuzzSkimmer(f *testing.F) {
	for _, line := range []string{
		`{"a":[1,-2.5E+3,true,null,{}],"b\"":{"c":"\\"}, "a" : "\ud83d é"}` + "\r\n", `[[], "x", {"k":0}]`, "\ufeff\x00{\"a\":", `"\u00e9\n"`,
	} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		var parts []string
		s := Skim(line)
		for name := range s.Members() {
			parts = append(parts, `"`+string(name)+`"`, string(s.Value()))
		}
		value := Value(bytes.TrimSpace(line))
		for element := range value.Elements() {
			parts = append(parts, string(element))
		}
		text, sound := value.Text()
		Subject(value)
		if !jsontext.Value(line).IsValid(Lenient) {
			return
		}
		require.True(t, s.AtEnd())
		require.True(t, sound)

		var wantParts []string
		decoder := jsontext.NewDecoder(bytes.NewReader(line), Lenient)
		first, err := decoder.ReadToken()
		require.NoError(t, err)
		if first.Kind() == '"' {
			require.Equal(t, first.String(), text)
		}
		for part, err := decoder.ReadValue(); err == nil; part, err = decoder.ReadValue() {
			wantParts = append(wantParts, string(part))
		}
		require.Equal(t, wantParts, parts)
	})
}

// The middle is repeated until the line needs abridging, which a small buffer makes quick.
func FuzzLines(f *testing.F) {
	f.Add(`{"data":"`, `iVB/+0`, `","text":"hi"}`+"\n{}")
	f.Add(`{"image_url":"`, `\\\"é\ud83d\ude00`, `"}`)
	f.Add(`["text",`, `"a",`, "0]\n\n")
	f.Fuzz(func(t *testing.T, start, middle, end string) {
		file := start + strings.Repeat(middle, (valueLimit+keptEnd)/max(len(middle), 1)+1) + end
		var meter ImageMeter
		reader, offset := Reader{in: bufio.NewReaderSize(nil, 2*probeStride), OnPiece: meter.Measure}, int64(0)
		require.NoError(t, reader.Each(strings.NewReader(file), 0, int64(len(file)), func(line Line) error {
			original := []byte(file[offset:line.End])
			if line.Start != offset || line.Terminated != bytes.HasSuffix(original, []byte("\n")) || slices.Contains(original[:len(original)-1], '\n') {
				t.Fatalf("bytes %d to %d are not the next line", line.Start, line.End)
			}
			if offset = line.End; line.Data != nil && !bytes.Equal(original, line.Data) && jsontext.Value(original).IsValid(Lenient) {
				require.NoError(t, json.Unmarshal(line.Data, new(jsontext.Value), Lenient))
			}
			return nil
		}))
		require.EqualValues(t, len(file), offset)
		require.LessOrEqual(t, meter.Bytes, offset)
	})
}
