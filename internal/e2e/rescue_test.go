package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testbed"
)

const (
	openingRequest = "remember the blue heron"
	onePixelPNG    = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)

// sessionWith is an opening request, a tool call and its result, and an answer. Its arguments are JSON content blocks.
func sessionWith(beforeCall, result string) []byte {
	var lines []byte
	sessionID, parent := uuid.NewString(), "null"
	for i, content := range []string{
		`{"type":"text","text":"` + openingRequest + `"}`,
		beforeCall + `,{"type":"tool_use","id":"toolu_1","name":"Bash","input":{"command":"look"}}`,
		`{"type":"tool_result","tool_use_id":"toolu_1","content":[` + result + `]}`,
		`{"type":"text","text":"It stands by the pond."}`,
	} {
		id, role := uuid.NewString(), []string{"user", "assistant"}[i%2]
		lines = fmt.Appendf(lines, `{"type":%q,"uuid":%q,"parentUuid":%s,"sessionId":%q,"timestamp":%q,`+
			`"message":{"id":"msg_%d","model":"claude-opus-5-5","role":%[1]q,"content":[%[7]s]}}`+"\n",
			role, id, parent, sessionID, time.Now().UTC().Format(time.RFC3339), i, content)
		parent = `"` + id + `"`
	}
	return lines
}

const plainBlock = `{"type":"text","text":"Looking."}`

func badRequest(message string) scripted.Reply {
	return scripted.Fail(http.StatusBadRequest, "invalid_request_error", message)
}

// refusing answers with a refusal for as long as its key is anywhere in the request.
func refusing(refusals map[string]scripted.Reply) scripted.Script {
	return func(ctx context.Context, r *scripted.Request) scripted.Reply {
		for poison, refusal := range refusals {
			if bytes.Contains(r.Body, []byte(poison)) {
				return refusal
			}
		}
		return scripted.Echo(ctx, r)
	}
}

// requireRescued sends a message, and requires one more rotation and an answer from a model that remembers.
func requireRescued(t *testing.T, h *hubtest.Hub, name string, reason store.Reason) (request string) {
	t.Helper()
	before, prompt := h.Show(name), "pending "+uuid.NewString()
	require.Equal(t, "You said: "+prompt, h.Reply(name, prompt))
	require.Equal(t, append(reasonsOf(before), reason), reasonsOf(h.Show(name)))
	request = h.RequestFor(prompt)
	holds(t, "the request", request, "Hand-off from your previous session", openingRequest)
	assert.Equal(t, 1, strings.Count(request, prompt), "the pending message is sent once, and is not in the hand-off")
	answered := slices.DeleteFunc(requestsHolding(h, prompt), func(r *scripted.Request) bool { return r.SessionID == before.Session.ID })
	assert.Len(t, answered, 1)
	return request
}

func TestAPoisonedSessionIsRescuedUnlessTheCLIMendsIt(t *testing.T) {
	t.Parallel()
	const (
		thinking = `{"type":"thinking","thinking":"Where","signature":"half-a-thought"}`
		image    = `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"` + onePixelPNG + `"}}`
	)
	text := func(s string) string { return `{"type":"text","text":"` + s + `"}` }
	modified := badRequest("messages.1.content.0: `thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified. " +
		"These blocks must remain as they were in the original response.")
	h := hubtest.Start(t, refusing(map[string]scripted.Reply{
		"half-a-thought": modified, "after the thought": modified,
		onePixelPNG: badRequest("Could not process image"), "with the image": badRequest("Could not process image"),
		"half an emoji":   badRequest("The request body is not valid JSON: no low surrogate in string: line 1 column 4021 (char 4020)"),
		"too many bytes":  scripted.Fail(http.StatusRequestEntityTooLarge, "request_too_large", "Request exceeds the maximum size"),
		"too many tokens": badRequest("prompt is too long: 1200000 tokens > 1000000 maximum"),
	}))
	// The CLI strips thinking and images by itself, and compacts away all but the last exchange.
	for name, session := range map[string][]byte{
		"mended-thinking": sessionWith(thinking, plainBlock),
		"mended-image":    sessionWith(plainBlock, image),
		"mended-too-long": sessionWith(plainBlock, text("too many tokens")),
	} {
		h.Import(name, session)
		h.Reply(name, "go on")
		assert.Empty(t, h.Show(name).Archives, name)
		h.Sleep(name)
	}
	// These are refused even so.
	unanswered := bytes.SplitAfter(sessionWith(plainBlock, text("too many tokens")), []byte("\n"))[:3]
	for name, session := range map[string][]byte{
		"thinking":  sessionWith(thinking, text("after the thought")),
		"image":     sessionWith(plainBlock, image+","+text("with the image")),
		"surrogate": sessionWith(plainBlock, text(`half an emoji \ud83d`)),
		"413":       sessionWith(plainBlock, text("too many bytes")),
		"too-long":  bytes.Join(unanswered, nil),
	} {
		t.Run(name, func(t *testing.T) {
			h.Import(name, session)
			requireRescued(t, h, name, store.ReasonPoisoned)
			h.Sleep(name)
		})
	}
}

func TestAMessageThatIsThePoisonFailsAlone(t *testing.T) {
	t.Parallel()
	const poison = "a paste that never ends"
	h := hubtest.Start(t, refusing(map[string]scripted.Reply{poison: badRequest("prompt is too long: 1200000 tokens > 1000000 maximum")}))
	requireFailed(t, h, h.Post("ops", poison), "also in a fresh session, so this message")
	assert.Equal(t, "You said: "+openingRequest, h.Reply("ops", openingRequest))

	// Nor does it come back from the stored messages.
	h.Sleep("ops")
	require.NoError(t, os.Remove(h.Show("ops").Session.Transcript))
	requireRescued(t, h, "ops", store.ReasonMissing)
}

func TestALostSessionIsRebuiltFromStoredMessagesWithinTheRescueLimit(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, scripted.Echo)
	transcript := func() string {
		h.Sleep("ops")
		return h.Show("ops").Session.Transcript
	}
	h.Reply("ops", openingRequest)
	require.NoError(t, os.WriteFile(transcript(), []byte(`{"type":"mode","mode":"normal"}`+"\n"), 0o600))
	requireRescued(t, h, "ops", store.ReasonMissing)

	h.Reply("ops", "said in the second generation")
	require.NoError(t, os.Remove(transcript()))
	holds(t, "the request", requireRescued(t, h, "ops", store.ReasonMissing), "You said: said in the second generation")

	// Four more recorded rescues use up the hour's six.
	for range 4 {
		h.OK("rotate", "ops")
	}
	require.Equal(t, 6, hubValue[int](t, h.Env["DATABASE_URL"],
		`WITH marked AS (UPDATE rotations SET rescue = true WHERE reason = 'manual' RETURNING 1)
		SELECT (SELECT count(*) FROM marked) + (SELECT count(*) FROM rotations WHERE rescue)`))
	require.NoError(t, os.Remove(transcript()))
	held := h.Post("ops", "held back")
	holds(t, "the notice", awaitNotice(t, h, held), "has had 6 within the hour", "hubkeeper rotate")
	assert.Len(t, h.Show("ops").Archives, 6)
	h.OK("rotate", "ops")
	assert.Equal(t, "You said: held back", requireAnswered(t, h, held).Reply)
	holds(t, "the request", h.RequestFor("held back"), openingRequest, "said in the second generation")
}

// troubledHub's CLI first runs the shell commands in the file trouble, which see its arguments.
func troubledHub(t *testing.T, settings ...string) (h *hubtest.Hub, trouble func(commands string)) {
	t.Helper()
	h = hubtest.New(t, scripted.Echo, settings...)
	file := filepath.Join(testbed.Dir(t), "trouble")
	trouble = func(commands string) { require.NoError(t, os.WriteFile(file, []byte(commands), 0o644)) }
	trouble("")
	wrapCLI(t, h, ". "+file+`; exec "$CLI" "$@"`)
	h.Serve()
	return h, trouble
}

func TestASessionThatTheCLICannotLoadIsRescued(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		onResume string
		reason   store.Reason
	}{
		"refused":  {`export CLAUDE_CONFIG_DIR="$HOME/elsewhere"`, store.ReasonMissing},
		"crashing": {"exit 1", store.ReasonMissing},
		"slow":     {"exec sleep 600", store.ReasonSlow},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h, trouble := troubledHub(t, "HUBKEEPER_START_DEADLINE=8s")
			h.Import("ops", sessionWith(plainBlock, plainBlock))
			trouble(`case "$*" in *` + h.Show("ops").Session.ID + `*) ` + c.onResume + `;; esac`)
			requireRescued(t, h, "ops", c.reason)
		})
	}
}

func TestACLIThatStartsOnNoSessionNeverRotates(t *testing.T) {
	t.Parallel()
	for cause, commands := range map[string]string{"no model request within 1s": "exec sleep 600", "crashed on all 5 attempts": "exit 3"} {
		t.Run(commands, func(t *testing.T) {
			t.Parallel()
			h, trouble := troubledHub(t, "HUBKEEPER_START_DEADLINE=1s")
			h.Import("old", sessionWith(plainBlock, plainBlock))
			trouble(commands)
			old, fresh := h.Post("old", "hello"), h.Post("new", "hello")
			requireFailed(t, h, old, cause)
			requireFailed(t, h, fresh, cause)

			// A first session that never came to be is not a lost one.
			runs := len(h.Show("new").Runs)
			h.Post("new", "again")
			hubtest.Eventually(t, "another start", func() bool { return len(h.Show("new").Runs) > runs })
			assert.Zero(t, hubValue[int](t, h.Env["DATABASE_URL"], `SELECT count(*) FROM rotations`))
		})
	}
}

func TestARefusalThatIsNotTheSessionsNeverRotates(t *testing.T) {
	t.Parallel()
	limited := scripted.Fail(http.StatusTooManyRequests, "rate_limit_error", "slow down")
	limited.RetryAfter = time.Hour
	refusals := map[string]scripted.Reply{
		"case-key":    scripted.Fail(http.StatusUnauthorized, "authentication_error", "invalid x-api-key"),
		"case-quota":  badRequest("You have reached your specified API usage limits."),
		"case-rate":   limited,
		"case-outage": scripted.Fail(529, "overloaded_error", "Overloaded"),
		"case-model":  scripted.Fail(http.StatusNotFound, "not_found_error", "model: claude-unknown"),
		"case-option": badRequest("max_tokens: 128000 > 64000, which is the maximum allowed"),
	}
	for name, cause := range map[string]string{
		"case-key": "refuses the key", "case-quota": "quota", "case-rate": "rate-limiting", "case-outage": "unavailable",
		"case-model": "rejected the request", "case-option": "rejected the request",
	} {
		// Each has a hub of its own, because one open breaker holds all of an agent's turns.
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := hubtest.New(t, refusing(refusals), "HUBKEEPER_OUTAGE_LIMIT=500ms")
			wrapCLI(t, h, `CLAUDE_CODE_MAX_RETRIES=0 exec "$CLI" "$@"`) // Its own retries take three minutes.
			h.Serve()
			h.Import(name, sessionWith(plainBlock, plainBlock))
			requireFailed(t, h, h.Post(name, name), cause)
			assertNothingSpent(t, h)
		})
	}
}
