package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxVetted bounds the request bodies that one gate holds in memory. Others wait until one of these has been sent.
const maxVetted = 4

// hostedTools begin the types of the tools with which a vendor reaches the network for its caller.
var hostedTools = []string{"web_search", "web_fetch", "mcp"}

// vet reads the request of an agent whose egress is restricted, and refuses it if the vendor would reach out in the agent's place.
// Otherwise it returns the body to forward, which the caller must close.
func (g *Gate) vet(w http.ResponseWriter, r *http.Request) (_ io.ReadCloser, passed bool) {
	select {
	case g.vetted <- struct{}{}:
	case <-r.Context().Done():
		return nil, false
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBody))
	if err == nil {
		err = findHosted(body)
	}
	if err != nil {
		<-g.vetted
		g.refuseVetted(w, r, err)
		return nil, false
	}
	reader, writer := io.Pipe()
	go func() {
		_, err := writer.Write(body)
		writer.CloseWithError(err)
		<-g.vetted
	}()
	return reader, true
}

func (g *Gate) refuseVetted(w http.ResponseWriter, r *http.Request, err error) {
	as := badRequest
	if refused, ok := errors.AsType[*refusal](err); ok {
		g.run.Observer.EgressRefused(g.run.Agent.BaseURL.Hostname(), refused.why)
	} else if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		as = tooLarge
	}
	g.dialect.refuseAtOnce(w, r, as, fmt.Errorf("hubkeeper does not forward this request, as the agent's egress is %s: %w", g.run.Agent.Egress.Mode, err))
}

// findHosted returns a *refusal for the first thing in a request, of either API, that has the vendor use the network.
// What it cannot read is an error too. A repeated name is read each time, since the API may take either.
func findHosted(body []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), lenient)
	if err := walkRequest(decoder, "", ""); err != nil {
		if _, refused := errors.AsType[*refusal](err); refused {
			return err
		}
	} else if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) {
		return nil
	}
	return errors.New("its body is not plain JSON")
}

// walkRequest reads the next value, which stands under name in an object that stands under parent. Arrays do not count.
func walkRequest(decoder *jsontext.Decoder, parent, name string) error {
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	switch kind := token.Kind(); {
	case kind == '"' && (name == "type" || strings.HasSuffix(name, "_url")):
		return judgeMember(parent, name, token.String())
	case kind == '{' && name == "mcp_servers":
		return &refusal{"the request asks the vendor to call an MCP server"}
	case kind == '{':
		return walkMembers(decoder, name)
	case kind == '[':
		for err == nil && decoder.PeekKind() != ']' {
			err = walkRequest(decoder, parent, name)
		}
		if err == nil {
			_, err = decoder.ReadToken()
		}
	}
	return err
}

// walkMembers passes over schemas and a tool call's input, where any words may stand.
func walkMembers(decoder *jsontext.Decoder, parent string) error {
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		switch name := strings.ToLower(token.String()); {
		case slices.Contains(vettedNames, name), name == "input" && parent == "":
			err = walkRequest(decoder, parent, name)
		default:
			err = decoder.SkipValue()
		}
		if err != nil {
			return err
		}
	}
}

var vettedNames = []string{"tools", "mcp_servers", "system", "messages", "content", "output", "source", "type", "image_url", "file_url"}

func judgeMember(parent, name, value string) error {
	if name != "type" && !strings.HasPrefix(value, "data:") || parent == "source" && value == "url" {
		return &refusal{"the request asks the vendor to fetch an image or a file"}
	}
	for _, tool := range hostedTools {
		if parent == "tools" && strings.HasPrefix(value, tool) {
			return &refusal{"the request asks for the vendor's " + tool + " tool"}
		}
	}
	return nil
}
