//go:build cluster

package clustertest

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/client"
	"hubkeeper/internal/hubtest"
	"hubkeeper/internal/scripted"
	"hubkeeper/internal/store"
	"hubkeeper/internal/testbed"
)

// attempts is how many a crash gets. An outage spends none.
const attempts = 5

func (r *Release) setbacks(cause string) []store.Event {
	page, err := r.API.Events(r.t.Context(), url.Values{"conversation": {"ops"}, "kind": {string(store.EventSetback)}})
	require.NoError(r.t, err)
	return slices.DeleteFunc(page.Items, func(e store.Event) bool { return e.Reason != cause })
}

// awaitSetback requires that both `why` and `events` give ops a cause, and words about it.
func (r *Release) awaitSetback(cause, words string) {
	r.t.Helper()
	hubtest.Eventually(r.t, "`why` to give "+cause, func() bool {
		why, err := r.API.Why(r.t.Context(), "ops")
		require.NoError(r.t, err)
		return why.Cause == cause && strings.Contains(why.Summary, words)
	})
	events, err := r.command("events", "ops")
	require.NoError(r.t, err)
	assert.Regexp(r.t, cause+".*"+words, events)
}

// awaitNotice returns what the sender is told of a message that is kept.
func (r *Release) awaitNotice(id string) (notice string) {
	r.t.Helper()
	hubtest.Eventually(r.t, "a notice", func() bool {
		message, err := r.API.Message(r.t.Context(), id, 0)
		require.NoError(r.t, err)
		require.False(r.t, message.Status.Ended(), "%+v", message)
		notice = message.Notice
		return notice != ""
	})
	return notice
}

// outlast posts a message into an outage, lets it fail so many times, and requires its answer once mend has run.
func (r *Release) outlast(cause, words string, tries int, mend func()) {
	r.t.Helper()
	id := r.Post("ops", "hello")
	r.awaitSetback(cause, words)
	hubtest.Eventually(r.t, "more tries", func() bool { return len(r.setbacks(cause)) >= tries })
	assert.Contains(r.t, r.awaitNotice(id), words)
	mend()
	assert.Equal(r.t, "You said: hello", r.Ending(id).Reply)
	assert.Empty(r.t, r.Show("ops").Archives, "an outage is no reason to rotate")
	assert.Len(r.t, r.pods(agents), 1, "the failed starts left no pod")
}

func TestAPodThatNoNodeTakesWaitsForOne(t *testing.T) {
	t.Parallel()
	r := Install(t, scripted.Echo, Object{"replicas": 1, "env": Object{"HUBKEEPER_START_DEADLINE": "15s"}})
	r.Apply(`agents: {default: {node_selector: {` + r.Namespace + `: welcome}}}`)
	r.outlast("unschedulable", "no node can take the pod", 1, func() { r.Kubectl("label", "node", Node2, r.Namespace+"=welcome") })
	assert.Equal(t, Node2, r.podOf("ops").Spec.NodeName)
}

func TestAPodOverTheQuotaSpendsNoAttempts(t *testing.T) {
	t.Parallel()
	r := Install(t, scripted.Echo, Object{"replicas": 1})
	r.Kubectl("create", "quota", "one-pod", "--hard", "pods=1")
	r.Kubectl("wait", "quota/one-pod", "--for", "jsonpath={.status.used.pods}=1")
	r.outlast("over_quota", "one-pod", attempts, func() { r.Kubectl("delete", "quota", "one-pod") })
}

func TestAnImageThatIsNotPulledIsTriedUntilItIsThere(t *testing.T) {
	t.Parallel()
	r := Install(t, scripted.Echo, Object{"replicas": 1})
	registry, _ := serveHere(t)
	image := registry + "/" + r.Namespace + ":1"
	r.Apply(`agents: {default: {image: "` + image + `"}}`)
	r.outlast("image_missing", image+" was not pulled", 2, func() {
		for _, node := range []string{Node1, Node2} {
			must(t, "cluster-inside", "on", node, "ctr", "-n", "k8s.io", "images", "tag", "docker.io/library/"+testbed.Image(t), image)
		}
	})
}

// holding is a model that says when it is asked, and answers only once released.
type holding struct {
	asked    chan struct{}
	released chan struct{}
}

func newHolding() holding { return holding{make(chan struct{}, 64), make(chan struct{})} }

func (h holding) answer(ctx context.Context, _ *scripted.Request) scripted.Reply {
	h.asked <- struct{}{}
	select {
	case <-h.released:
	case <-ctx.Done():
	}
	return scripted.Say("at last")
}

func (h holding) awaitRequest(t *testing.T) {
	t.Helper()
	hubtest.Eventually(t, "a request to the model", func() bool { return len(h.asked) > 0 })
	<-h.asked
}

func TestAnEvictedTurnIsTriedFiveTimesAndCanThenBeRetried(t *testing.T) {
	t.Parallel()
	model := newHolding()
	r := Install(t, model.answer, Object{"replicas": 1})
	id := r.Post("ops", "hello")
	for attempt := range attempts {
		model.awaitRequest(t)
		if attempt == 1 {
			why, err := r.API.Why(t.Context(), "ops")
			require.NoError(t, err)
			assert.Contains(t, why.Summary, "This is a retry: the container was evicted")
		}
		pod := r.podOf("ops").Name
		_, err := r.kubectl(JSON(t, Object{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": Object{"name": pod}}),
			"create", "--raw", "/api/v1/namespaces/"+r.Namespace+"/pods/"+pod+"/eviction", "-f", "-")
		require.NoError(t, err)
	}
	assert.Regexp(t, "all 5 attempts.*evicted", r.Ending(id).Error)
	r.awaitSetback("evicted", "was evicted")
	assert.Empty(t, r.Show("ops").Archives, "an eviction says nothing against the session")

	close(model.released)
	again, err := r.API.PullForMessage(t.Context(), client.Retry, id)
	require.NoError(t, err)
	assert.Equal(t, "at last", r.Ending(again.ID).Reply)
}

func TestATurnThatRunsOutOfMemoryIsTriedAgain(t *testing.T) {
	t.Parallel()
	var fed atomic.Bool
	model := newHolding()
	r := Install(t, func(ctx context.Context, request *scripted.Request) scripted.Reply {
		if !fed.Swap(true) {
			// A file in memory belongs to no process, so the kernel kills the largest, which is the CLI.
			return scripted.Bash("cat /dev/zero > /tmp/hoard")
		}
		return model.answer(ctx, request)
	}, Object{"replicas": 1, "env": Object{"HUBKEEPER_MEMORY_LIMIT": "512MiB"}})
	id := r.Post("ops", "hello")
	r.awaitSetback("out_of_memory", "ran out of memory")
	close(model.released)
	assert.Equal(t, "at last", r.Ending(id).Reply)
	assert.Len(t, r.Show("ops").Runs, 2)
}
