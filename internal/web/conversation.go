package web

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"hubkeeper/internal/api"
	"hubkeeper/internal/plaintext"
	"hubkeeper/internal/store"
)

const (
	messagePage  = 25
	recentEvents = 8
	// shownBytes is how much of a message or a reply a list shows.
	shownBytes = 8 << 10
	// maxMessageForm fits the largest message, percent-encoded, with each line break sent as two characters.
	maxMessageForm = 3*api.MaxBodyBytes + 1<<10
)

type conversationView struct {
	api.Conversation
	Why      api.Why
	Messages []messageView
	Events   []store.Event
	Plot     plot
	Pager    pager
	// Key makes a form that is sent twice queue one message.
	Key string
}

type messageView struct {
	api.Message
	// Whole is the address of all of it, if it is cut.
	Whole string
}

func conversationPath(name string) string { return home + "c/" + name }

func (c *console) conversation(v visit) (_ page, err error) {
	ctx, name := v.Context(), v.PathValue("name")
	if err := checkName(name); err != nil {
		return page{}, err
	}
	view := conversationView{Key: rand.Text()}
	if view.Conversation, err = v.api.Conversation(ctx, name); err != nil {
		return page{}, err
	}
	if view.Why, err = v.api.Why(ctx, name); err != nil {
		return page{}, err
	}
	if view.Messages, view.Pager, err = v.messages(name); err != nil {
		return page{}, err
	}
	events, err := v.api.Events(ctx, url.Values{"conversation": {name}, "limit": {strconv.Itoa(recentEvents)}})
	view.Events, view.Plot = events.Items, drawPlot(view.Conversation, c.RotateBytes)
	return page{template: "conversation", Title: name, Section: "fleet", Data: view}, err
}

// messages returns a page of them, oldest first, or with the parameter "whole" one that is not cut.
func (v visit) messages(name string) (shown []messageView, _ pager, err error) {
	if v.Form.Has("whole") {
		one, err := v.api.MessagePage(v.Context(), name, v.query(1))
		for _, message := range one.Items {
			shown = append(shown, messageView{Message: message})
		}
		return shown, pager{First: conversationPath(name)}, err
	}
	messages, err := v.api.MessagePage(v.Context(), name, v.query(messagePage))
	for _, message := range slices.Backward(messages.Items) {
		view := messageView{Message: message}
		if max(len(message.Text), len(message.Reply)) > shownBytes {
			view.Text, view.Reply = plaintext.Cut(message.Text, shownBytes), plaintext.Cut(message.Reply, shownBytes)
			view.Whole = fmt.Sprintf("%s?whole&cursor=%d", conversationPath(name), message.Seq+1)
		}
		shown = append(shown, view)
	}
	return shown, v.pager(messages.Next), err
}

func (c *console) send(v visit) (page, error) {
	name, text := v.PathValue("name"), strings.ReplaceAll(v.PostForm.Get("text"), "\r\n", "\n")
	if err := checkName(name); err != nil {
		return page{}, err
	}
	// The text is part of the key, so a form that is edited and sent again is a new message.
	key := ""
	if form := v.PostForm.Get("key"); form != "" {
		key = fmt.Sprintf("console %x", sha256.Sum256([]byte(form+" "+text)))
	}
	_, err := v.api.Post(v.Context(), name, text, key, 0)
	return page{redirect: conversationPath(name)}, err
}
