package api

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"hubkeeper/internal/store"
)

func init() {
	addOperations(map[string]operation{
		"GET /v1/senders":              {"listSenders", "Who is heard in chats, and who has asked to be", "limit cursor", nil, Page[store.ChatSender]{}},
		"PUT /v1/senders/{sender}":     {"allowSender", "Have a sender heard", "", nil, store.ChatSender{}},
		"DELETE /v1/senders/{sender}":  {"removeSender", "Withdraw an approval, or dismiss a request", "", nil, store.Withdrawal{}},
		"GET /v1/routes":               {"listRoutes", "The routes from chats to conversations", "limit cursor", nil, Page[store.ChatRoute]{}},
		"POST /v1/routes":              {"setRoute", "Add a route, or replace that of its place", "", store.ChatRoute{}, store.ChatRoute{}},
		"DELETE /v1/routes":            {"removeRoute", "Remove a route", "place", nil, store.ChatRoute{}},
		"GET /v1/default-destinations": {"listDefaultDestinations", "The default destinations", "limit cursor", nil, Page[store.ConversationDefault]{}},
		"PUT" + one + "/default-destination": {
			"setDefaultDestination", "Set where schedules and unprompted messages go", "", NewDefault{}, store.ConversationDefault{},
		},
	}, map[string][2]string{
		"sender": {"string", "CHANNEL:ID"},
		"place":  {"string", "CHANNEL, CHANNEL:CHAT or CHANNEL:CHAT/THREAD"},
	})
}

func TestABadRouteSenderOrDestinationNamesItsCauseAndChangesNothing(t *testing.T) {
	r := newRig(t)
	for body, cause := range map[string]string{
		`{"place":"irc:1","conversation":"ops"}`:               "bad place",
		`{"place":"slack:","conversation":"ops"}`:              "bad place",
		`{"place":"slack:C1/","conversation":"ops"}`:           "bad place",
		`{"place":"slack:C1/2/3","conversation":"ops"}`:        "bad place",
		`{"place":"slack"}`:                                    "either",
		`{"place":"slack","conversation":"ops","each":"chat"}`: "either",
		`{"place":"slack","conversation":"../x"}`:              "bad conversation name",
		`{"place":"slack","each":"person"}`:                    "chat or thread",
		`{"place":"slack:C1/2","each":"chat"}`:                 "is a thread",
		`{"place":"slack","each":"chat","agnet":"coder"}`:      "unknown field",
	} {
		assert.Contains(t, expect[Problem](r, 400, "POST /v1/routes", body).Error, cause)
	}
	for _, target := range []string{`"each":"chat"`, `"conversation":"ops"`} {
		assert.Contains(t, expect[Problem](r, 422, "POST /v1/routes", `{"place":"slack","agent":"nobody",`+target+`}`).Error, "nobody")
	}
	for _, sender := range []string{"123", "telegram:", "telegram:@ann", "webhook:1", "slack:U%00"} {
		assert.Contains(t, expect[Problem](r, 400, "PUT /v1/senders/"+sender, "").Error, "bad sender")
	}
	for _, body := range []string{`{}`, `{"destination":"conversation:x"}`, `{"destination":"slack"}`} {
		assert.Contains(t, expect[Problem](r, 400, "PUT "+ops+"/default-destination", body).Error, "destination")
	}
	assert.Contains(t, expect[Problem](r, 404, "PUT "+ops+"/default-destination", `{"destination":""}`).Error, "no conversation")
	assert.Contains(t, expect[Problem](r, 404, "DELETE /v1/routes?place=slack", "").Error, "no route")
	assert.Contains(t, expect[Problem](r, 404, "DELETE /v1/senders/slack:U1", "").Error, "not allowed")
	r.ReadToken = "look"
	expect[Problem](r, 403, "PUT /v1/senders/slack:U1", "", "Authorization", "Bearer look")
	assert.Empty(t, expect[Page[store.ChatSender]](r, 200, "GET /v1/senders", "").Items)
	assert.Empty(t, expect[Page[store.ChatRoute]](r, 200, "GET /v1/routes", "").Items)
}
