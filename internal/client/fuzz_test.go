package client

import (
	"bufio"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func eventsIn(stream string) [][2]string {
	events := [][2]string{}
	for lines := bufio.NewReader(strings.NewReader(stream)); ; {
		id, data, err := readEvent(lines)
		if err != nil {
			return events
		}
		events = append(events, [2]string{id, data})
	}
}

func FuzzACutStreamYieldsOnlyWholeEvents(f *testing.F) {
	f.Add("retry: 500\n\nid: 1\nevent: ready\ndata: {}\n\n: alive\n\nid: 2\r\ndata: {\"a\": 1}\r\n\r\n", uint(45))
	f.Fuzz(func(t *testing.T, stream string, cut uint) {
		whole, part := eventsIn(stream), eventsIn(stream[:cut%uint(len(stream)+1)])
		require.LessOrEqual(t, len(part), len(whole))
		require.Equal(t, whole[:len(part)], part)
	})
}
