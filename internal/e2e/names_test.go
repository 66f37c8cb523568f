package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/api"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/runstate"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/testbed"
)

// largeWrite pushes whatever a transcript held out of the SDK's sight.
var largeWrite = strings.Repeat("filler ", 30_000)

// nameWithSDK names "ops" as an outside writer. An empty tag clears.
func nameWithSDK(t *testing.T, h *hubtest.Hub, title, tag string) {
	t.Helper()
	testbed.SDK(t, h.ConfigDir("ops"), `await sdk.renameSession(args[0], args[1]); await sdk.tagSession(args[0], args[2] || null);`,
		h.Show("ops").Session.ID, title, tag)
}

// assertNamed asks both hubkeeper and the vendor's SDK.
func assertNamed(t *testing.T, h *hubtest.Hub, name, title, tag string) {
	t.Helper()
	shown, seen := h.Show(name), h.SeenBySDK(name)
	assert.Equal(t, []string{title, tag}, []string{shown.Title, shown.Tag}, "hubkeeper")
	assert.Equal(t, []string{title, tag}, []string{seen.Title, seen.Tag}, "the SDK")
}

func TestNamesWithSeveralWriters(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, scripted.Echo)
	h.Reply("ops", "hello")
	h.OK("rename", "ops", "By the operator")
	h.OK("tag", "ops", "operator")
	h.Sleep("ops")
	assertNamed(t, h, "ops", "By the operator", "operator")

	t.Run("the SDK renames it asleep, then warm, and the CLI repeats its stale title", func(t *testing.T) {
		nameWithSDK(t, h, "Asleep", "asleep")
		h.Reply("ops", "wake up")
		assert.Equal(t, "Asleep", h.Show("ops").Title)
		nameWithSDK(t, h, "Warm", "warm")
		h.Reply("ops", largeWrite)
		transcript := hubtest.ReadFile(t, h.Show("ops").Session.Transcript)
		require.Greater(t, strings.LastIndex(transcript, `"customTitle":"Asleep"`), strings.Index(transcript, `"customTitle":"Warm"`))
		h.Sleep("ops")
		assertNamed(t, h, "ops", "Warm", "warm")
	})
	t.Run("an unwritten rename beats the SDK, which clears the tag", func(t *testing.T) {
		h.Reply("ops", "wake up")
		h.OK("rename", "ops", "Unwritten")
		nameWithSDK(t, h, "Too late", "")
		h.Reply("ops", largeWrite)
		h.Sleep("ops")
		assertNamed(t, h, "ops", "Unwritten", "")
	})
	t.Run("cleared names stay cleared across a rotation", func(t *testing.T) {
		h.OK("tag", "ops", "again")
		h.Reply("ops", "wake up")
		h.OK("rename", "ops", "")
		h.OK("tag", "ops", "")
		h.OK("rotate", "ops")
		h.Reply("ops", "wake up")
		h.Sleep("ops")
		assertNamed(t, h, "ops", "", "")
	})
	t.Run("a rename that only a successor got does not beat a later one", func(t *testing.T) {
		require.NoError(t, os.Remove(h.Show("ops").Session.Transcript))
		h.OK("rename", "ops", "Seeded")
		h.OK("rotate", "ops")
		nameWithSDK(t, h, "Later", "later")
		h.OK("rotate", "ops")
		assertNamed(t, h, "ops", "Later", "later")
	})
}

func TestNamesThatNoPersonChoseAreNeverWrittenBack(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, scripted.Echo)
	const decoys = `{"type":"tool_use","id":"toolu_0","name":"Note","input":{"type":"custom-title","customTitle":"Decoy","also":{"type":"tag","tag":"decoy"}}}`
	for name, record := range map[string]string{
		"ai-title": `{"type":"ai-title","aiTitle":"Made up"}`, "summary": `{"type":"summary","summary":"Made up"}`,
	} {
		h.Import(name, append(sessionWith(decoys, plainBlock), record+"\n"...))
		h.OK("rotate", name)
		shown := h.Show(name)
		assert.Equal(t, []string{"Made up", ""}, []string{shown.Title, shown.Tag}, name)
		assert.NotContains(t, hubtest.ReadFile(t, shown.Session.Transcript), `"custom-title"`, name)
	}

	// The SDK searches bytes, so the real records must come after the decoys.
	records := `{"type":"custom-title","customTitle":"Real"}` + "\n" + `{"type":"tag","tag":"real"}` + "\n"
	h.Import("decoys", append(append([]byte(records), sessionWith(decoys, plainBlock)...), `{"type":"ai-title","aiTitle":"Made up"}`+"\n"...))
	h.Reply("decoys", "hello")
	h.Sleep("decoys")
	assertNamed(t, h, "decoys", "Real", "real")
}

func TestNamesInTheSidecar(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, scripted.Echo)
	importWithSidecar := func(name, records string) {
		h.Import(name, append(sessionWith(plainBlock, plainBlock), records...))
		dir := strings.TrimSuffix(h.Show(name).Session.Transcript, ".jsonl")
		require.NoError(t, os.Mkdir(dir, 0o777))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "custom-title.json"), []byte(`{"customTitle":"Beside"}`), 0o666))
	}
	importWithSidecar("only", "")
	h.OK("tag", "only", "kept")
	assertNamed(t, h, "only", "Beside", "kept")

	importWithSidecar("rotated", "")
	h.OK("rotate", "rotated")
	assertNamed(t, h, "rotated", "Beside", "")

	for name, title := range map[string]string{"stale": "Newer", "cleared": ""} {
		importWithSidecar(name, `{"type":"custom-title","customTitle":"`+title+`"}`+"\n")
		h.OK("tag", name, "kept")
		assertNamed(t, h, name, title, "kept")
	}
}

// renameWarm leaves a warm conversation whose names only the database has.
func renameWarm(h *hubtest.Hub, title string) (runID string) {
	h.Reply("ops", largeWrite)
	h.OK("rename", "ops", title)
	h.OK("tag", "ops", strings.ToLower(title))
	return h.Show("ops").Runs[0].ID
}

func TestNamesAreWrittenAfterAKillOfTheContainerOrTheSupervisor(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, scripted.Echo)
	supervisor := h.Spawn()
	testEngine(t, "kill", containerOfRun(t, renameWarm(h, "Container")))
	awaitSleep(h, "ops")
	assertNamed(t, h, "ops", "Container", "container")

	renameWarm(h, "Supervisor")
	require.NoError(t, supervisor.Kill())
	<-supervisor.Exited
	h.Spawn()
	awaitSleep(h, "ops")
	assertNamed(t, h, "ops", "Supervisor", "supervisor")
}

func TestNamesAreWrittenAfterTheCeilingEvenIfTheEngineWasDown(t *testing.T) {
	t.Parallel()
	h := hubtest.New(t, scripted.Echo, "HUBKEEPER_IDLE_CEILING=3s")
	engine := h.RelayDocker()
	h.Serve()
	renameWarm(h, "Ceiling")
	assert.Equal(t, []runstate.Reason{runstate.IdleCeiling}, stopReasons(awaitSleep(h, "ops")))
	assertNamed(t, h, "ops", "Ceiling", "ceiling")

	renameWarm(h, "Outage")
	engine.Cut()
	require.Nil(t, h.Until("ops", func(c api.Conversation) bool { return c.Host == "" }).Runs[0].EndedAt)
	engine.Heal()
	awaitSleep(h, "ops")
	assertNamed(t, h, "ops", "Outage", "outage")
}
