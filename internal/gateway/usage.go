package gateway

import (
	"bytes"
	"net/http"
)

const (
	// maxDocument bounds what is kept of one event or one plain response.
	maxDocument = 16 << 20
	// maxTokens keeps a nonsensical count from overflowing a sum.
	maxTokens = 1_000_000_000
	fastMode  = "fast"
)

// reading follows a successful response, streamed or plain, wherever its chunks are cut.
type reading struct {
	dialect  *dialect
	streamed bool
	// document is the unfinished line of a stream, or a plain response so far.
	document []byte
	event    string

	model       string
	tokens      Tokens
	advisors    []Usage
	outputBytes int64
	failure     *apiError
	// mode, if set, costs more, so it gives the model a name of its own to price.
	mode string
	// counted means that the API has given its final count, and ended that nothing more is to come.
	counted, ended bool
}

// feed reports whether chunk holds model output.
func (r *reading) feed(chunk []byte) (output bool) {
	if !r.streamed {
		return r.feedPlain(chunk)
	}
	for line := range bytes.Lines(chunk) {
		r.keep(line)
		if line[len(line)-1] != '\n' {
			break
		}
		field, value, _ := bytes.Cut(r.document, []byte(":"))
		switch value = bytes.TrimSpace(value); string(field) {
		case "event":
			r.event = string(value)
		case "data":
			output = r.dialect.readEvent(r, value) || output
		}
		r.document = r.document[:0]
	}
	return output
}

func (r *reading) keep(part []byte) {
	r.document = append(r.document, part[:min(len(part), maxDocument-len(r.document))]...)
}

func (r *reading) feedPlain(chunk []byte) (output bool) {
	r.keep(chunk)
	content := bytes.TrimSpace(chunk)
	r.outputBytes += int64(len(content))
	if bytes.HasSuffix(content, []byte("}")) && r.dialect.readWhole(r, r.document) {
		r.ended = true
	}
	return len(content) > 0
}

// raise keeps the largest of each count: a stream's are cumulative, and a later event may leave some out.
func raise(count *int64, to int64) { *count = min(max(*count, to), maxTokens) }

// outcome fills in from sizes what the response did not say.
func (r *reading) outcome(api upstream, request *sentBody) Outcome {
	outcome := Outcome{Accepted: r.failure == nil, Advisors: r.advisors, Usage: Usage{Model: r.model, Estimated: !r.counted, Tokens: r.tokens}}
	usage := &outcome.Usage
	if r.failure != nil {
		outcome.Fault = api.fault(http.StatusOK, *r.failure)
	} else if !r.counted && usage.Total() == 0 {
		usage.Input = request.guess().Input
	}
	if !r.counted {
		usage.Output = max(usage.Output, r.outputBytes/bytesPerToken)
	}
	if usage.Model == "" {
		usage.Model = request.guess().Model
	}
	if r.mode != "" {
		usage.Model += ":" + r.mode
	}
	return outcome
}
