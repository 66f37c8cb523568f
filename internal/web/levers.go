package web

import (
	"context"
	"errors"
	"net/http"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/store"
)

const (
	stop   client.Lever = "stop"
	rotate client.Lever = "rotate"
	// pending stands in for a lever whose work outlasts the wait for it.
	pending client.Lever = "pending"
	// overruled stands in for a resume that the fleet's pause outweighs.
	overruled client.Lever = "overruled"
)

// button is a lever's form. With no conversation it is the fleet's.
type button struct {
	Lever                 client.Lever
	Conversation, Message string
	Label                 string
	// Question is asked first, where a slip would cost something.
	Question string
	done     string
}

func leverButton(lever client.Lever, conversation, message string) (b button) {
	switch lever {
	case client.Pause:
		b = button{Label: "Pause", done: "Paused. Messages are kept, and no turn starts."}
	case client.Resume:
		b = button{Label: "Resume", done: "Resumed."}
	case client.Interrupt:
		b = button{Label: "Interrupt", Question: "End the running turn?", done: "The turn has ended."}
	case stop:
		b = button{Label: "Stop", Question: "Stop the container? The next message wakes it.", done: "The container has stopped."}
	case rotate:
		b = button{Label: "Rotate", Question: "Archive this session, and go on in a new one?", done: "Rotated."}
	case client.Retry:
		b = button{Label: "Retry", done: "The message is tried again."}
	case client.Cancel:
		b = button{Label: "Cancel", Question: "Cancel this message?", done: "The message has ended."}
	case pending:
		b = button{done: "Not done yet. A rotation waits for the running turn. The events show what became of the request."}
	case overruled:
		b = button{done: "It stays paused while the whole fleet is. Resume all is on the Fleet page."}
	default:
	}
	if conversation == "" {
		b.Label += " all"
		if lever == client.Pause {
			b.Question = "Pause every conversation?"
		}
	}
	b.Lever, b.Conversation, b.Message = lever, conversation, message
	return b
}

// notice has only fixed words, so a link cannot put its own on a page.
func notice(done string) string { return leverButton(client.Lever(done), "", "").done }

func (c *console) pull(v visit) (_ page, err error) {
	ctx, back := v.Context(), home
	lever, name := client.Lever(v.PostForm.Get("lever")), v.PostForm.Get("conversation")
	if name != "" {
		if err := checkName(name); err != nil {
			return page{}, err
		}
		back = conversationPath(name)
	}
	holds := lever == client.Pause || lever == client.Resume
	switch {
	case holds && name == "":
		_, err = v.api.PullForAll(ctx, lever)
	case name == "":
		err = refuse(http.StatusBadRequest, "the fleet's levers are pause and resume")
	case holds, lever == client.Interrupt:
		var why api.Why
		if why, err = v.api.Pull(ctx, lever, name); lever == client.Resume && why.State == store.Paused {
			lever = overruled
		}
	case lever == stop:
		_, err = v.api.Stop(ctx, name)
	case lever == rotate:
		_, err = v.api.Rotate(ctx, name)
	case lever == client.Retry, lever == client.Cancel:
		_, err = v.api.PullForMessage(ctx, lever, v.PostForm.Get("message"))
	default:
		err = refuse(http.StatusBadRequest, "there is no such lever")
	}
	if err != nil && !holds && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		lever, err = pending, nil
	}
	return page{redirect: back + "?done=" + string(lever)}, err
}
