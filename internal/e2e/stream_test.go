package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/live"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testdb"
)

// narrate answers "narrate" by writing a file, sending it, and then streaming pieces. It echoes the rest.
func narrate(pieces <-chan string) scripted.Script {
	return func(ctx context.Context, r *scripted.Request) scripted.Reply {
		switch {
		case r.Prompt != "narrate":
			return scripted.Echo(ctx, r)
		case !r.AfterTool:
			return scripted.Bash("echo '<b>written</b>' | tee note.html")
		case strings.Contains(r.ToolResult, "written"):
			return scripted.Call("send_file", `{"path":"note.html"}`)
		}
		return scripted.Reply{Pieces: pieces}
	}
}

func awaitStreamed(t *testing.T, stream *client.Stream, kind live.Kind) api.StreamEvent {
	t.Helper()
	for {
		event, err := stream.Next()
		require.NoError(t, err, "waiting for %s", kind)
		if event.Kind == kind {
			return event
		}
	}
}

func TestAStreamThatIsNeverReadHoldsUpNoTurn(t *testing.T) {
	t.Parallel()
	h := eitherCLI.prepare(t, scripted.Echo)
	daemon := h.Serve()
	unread, err := h.API.OpenStream(t.Context(), "ops", live.FromStart)
	require.NoError(t, err)
	defer unread.Close()
	h.Reply("ops", "hello")
	// These are more than the sockets between the two can hold.
	records := testdb.Open(t, h.Env["DATABASE_URL"])
	for range 16 {
		require.NoError(t, records.PostUnasked(t.Context(), "ops", store.PostNotice, "", strings.Repeat("x", 1<<20)))
	}
	assert.Equal(t, "You said: again", h.Reply("ops", "again"))
	daemon.Shutdown(t.Context()) // The leak check sees a writer that stays stuck.
}
