package api

import (
	"bufio"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/live"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

func init() {
	addOperations(map[string]operation{"GET" + one + "/stream": {"stream", "Server-sent events; resume with Last-Event-ID", "", nil, "text/event-stream"}}, nil)
}

func TestAnotherHostStreamsAndResumes(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	url := testdb.Migrated(t)
	owner, other := testdb.Open(t, url), testdb.Open(t, url)
	driver, streams := live.NewHub(owner, zerolog.Nop()), live.NewHub(other, zerolog.Nop())
	go streams.Run(ctx)
	server := httptest.NewServer((&Server{Store: other, Streams: streams, Token: "token", ReadToken: "read"}).Handler())
	t.Cleanup(server.Close)
	var lastID string
	resume := func(kinds ...live.Kind) (last StreamEvent) {
		r, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+ops+"/stream", nil)
		require.NoError(t, err)
		r.Header = http.Header{"Authorization": {"Bearer read"}, "Last-Event-Id": {lastID}}
		response, err := server.Client().Do(r)
		require.NoError(t, err)
		defer response.Body.Close()
		for lines := bufio.NewScanner(response.Body); len(kinds) > 0; {
			require.True(t, lines.Scan(), "still owed %v", kinds)
			if field, value, _ := strings.Cut(lines.Text(), ": "); field == "id" {
				lastID = value
			} else if field == "data" {
				require.NoError(t, json.Unmarshal([]byte(value), &last))
				require.Equal(t, kinds[0], last.Kind)
				kinds = kinds[1:]
			}
		}
		return last
	}

	_, err := owner.Enqueue(ctx, "ops", "hello", "")
	require.NoError(t, err)
	leases, err := owner.ClaimMail(ctx, store.Claimant{Host: "owner", Term: time.Minute}, 1)
	require.NoError(t, err)
	turn, err := owner.NextTurn(ctx, leases[0])
	require.NoError(t, err)
	const forged = "a\n\nevent: ended\r\ndata: {}\n\n"
	driver.Begin(leases[0], turn.ID)
	driver.Text(leases[0], turn.ID, forged)
	require.Equal(t, forged, resume(live.Ready, live.Begin, live.Text).Text)
	driver.Text(leases[0], turn.ID, "more")
	require.Equal(t, "more", resume(live.Ready, live.Text).Text)
	require.NoError(t, owner.PostInTurn(ctx, leases[0], "interim", store.PostedFile{}))
	_, err = owner.EndTurn(ctx, leases[0], turn.ID, store.Ending{Reply: "done"})
	require.NoError(t, err)
	require.Equal(t, "done", resume(live.Ready, live.Posted, live.Ended).Message.Reply)
}
