package claude

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/scripted"
	"hubkeeper/provider"
	"hubkeeper/provider/internal/toolcalls"
)

// liveToolbox offers one tool, "note".
type liveToolbox func(ctx context.Context, arguments string) (string, error)

func (liveToolbox) List() []provider.ToolSpec {
	return []provider.ToolSpec{{Name: "note", Description: "Takes a note down.", Schema: []byte(`{"type":"object"}`)}}
}

func (call liveToolbox) Call(ctx context.Context, _ string, arguments []byte) (string, error) {
	return call(ctx, string(arguments))
}

func TestLiveOffersOurToolsAndNoTimers(t *testing.T) {
	bed := newLiveBed(t, func(_ context.Context, r *scripted.Request) scripted.Reply {
		if r.AfterTool {
			return scripted.Say(fmt.Sprint(r.ToolFailed, " ", r.ToolResult))
		}
		return scripted.Call("note", r.Prompt)
	})
	bed.options.Tools = liveToolbox(func(_ context.Context, arguments string) (string, error) {
		if arguments == "{}" {
			return "", errors.New("give a text")
		}
		return "noted " + arguments, nil
	})
	run := bed.start()
	assert.Equal(t, `false noted {"text":"milk"}`, run.ask(`{"text":"milk"}`).Reply)
	assert.Equal(t, "true give a text", run.ask(`{}`).Reply)
	first := string(bed.model.Requests()[0].Body)
	assert.Contains(t, first, "Takes a note down.")
	for timer := range strings.SplitSeq(liveTimers, ",") {
		assert.False(t, strings.Contains(first, timer), timer)
	}
}

func TestLiveBoundsToolCallsAndEndsThemWithTheOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		tools := liveToolbox(func(ctx context.Context, _ string) (string, error) {
			running.Add(1)
			<-ctx.Done()
			return "", ctx.Err()
		})
		stdout, cli := io.Pipe()
		var stdin strings.Builder
		session := startLiveSession(t.Context(), liveStdio{stdout, &stdin}, wireSessionID, provider.Options{Tools: tools})
		const call = `{"type":"control_request","request_id":"R","request":{"subtype":"mcp_message","server_name":"hubkeeper",` +
			`"message":{"id":1,"method":"tools/call","params":{"name":"note"}}}}` + "\n"
		_, err := io.WriteString(cli, strings.Repeat(call, toolcalls.MaxAccepted+1)+`{"type":"result"}`+"\n")
		require.NoError(t, err)
		assert.Equal(t, []provider.Event{provider.Ready{}, provider.Result{}}, []provider.Event{<-session.Events(), <-session.Events()})
		synctest.Wait()
		assert.Equal(t, 1, strings.Count(stdin.String(), toolcalls.ErrBusy.Error()))

		require.NoError(t, cli.Close())
		assert.Nil(t, <-session.Events())
		assert.EqualValues(t, toolcalls.MaxRunning, running.Load())
	})
}

func TestLiveShowsImagesAndStreamsText(t *testing.T) {
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	pieces := make(chan string)
	bed := newLiveBed(t, func(context.Context, *scripted.Request) scripted.Reply { return scripted.Reply{Pieces: pieces} })
	run := bed.start()
	run.Send(provider.Prompt{ID: uuid.NewString(), Text: "look", Images: []provider.Image{{MediaType: "image/png", Data: picture.Bytes()}}})
	for _, piece := range []string{"a black ", "square"} {
		pieces <- piece
		assert.Equal(t, piece, liveAwait[provider.Text](run).Text)
	}
	close(pieces)
	assert.Equal(t, "a black square", liveAwait[provider.Result](run).Reply)
	assert.Contains(t, bed.lastBody(), base64.StdEncoding.EncodeToString(picture.Bytes()))
	assert.Equal(t, "look\n", bed.model.Requests()[0].Prompt, "the CLI ends the block")
}

func TestLiveOffersWebSearchOnlyWhereItWorks(t *testing.T) {
	bed := newLiveBed(t, func(_ context.Context, r *scripted.Request) scripted.Reply {
		return scripted.Say(fmt.Sprint(strings.Contains(string(r.Body), "WebSearch")))
	})
	assert.Equal(t, "true", bed.start().ask("hello").Reply)
	bed.options.NoHostedTools = true
	assert.Equal(t, "false", bed.start().ask("hello").Reply)
}
