package doctor

import (
	"context"
	"errors"

	"github.com/rs/zerolog"

	"hubkeeper/internal/agent"
	"hubkeeper/internal/gateway"
)

func (e *exam) key(ctx context.Context) []Finding {
	// A key in a shell that is not the daemon's is somebody else's, and is not ours to spend.
	if e.foreign {
		return leftToDaemon()
	}
	if !e.hasKey() {
		return fault("no model key is set", "set ANTHROPIC_API_KEY or ANTHROPIC_API_KEY_FILE; if the daemon has its own environment file, give it with `--env-file`")
	}
	models, err := gateway.New(gateway.Options{Env: e.env, Log: zerolog.Nop()})
	if err != nil {
		return fault(err.Error(), "mend or unset that variable")
	}
	defer models.Close()
	failure, failed := errors.AsType[*gateway.Fault](models.Probe(ctx, agent.FromSettings(e.Config)))
	switch {
	case !failed:
		return ok("%s takes the key, and answered a one-token request", e.AnthropicBaseURL.Host)
	case failure.Class == gateway.KeyRefused:
		return fault("the key is refused: "+failure.Error(), "set a valid key for "+e.AnthropicBaseURL.Host+"; unless it is in a file, restart the daemon")
	case failure.Class == gateway.Billing:
		return fault("billing is refused: "+failure.Error(), "add credit, or raise the account's spending limit")
	case failure.Class == gateway.RateLimited:
		return warning("the key is rate-limited: "+failure.Error(), "wait, for turns are retried; if it lasts, lower HUBKEEPER_MAX_CONTAINERS")
	case failure.Class == gateway.Rejected:
		return warning("the key could not be tried: "+failure.Error(),
			"check ANTHROPIC_BASE_URL and HUBKEEPER_MODEL; an alias that only the CLI knows, such as `opus`, is harmless")
	default:
		return fault(failure.Error(), "check ANTHROPIC_BASE_URL, this host's network, HTTPS_PROXY and the provider's status page")
	}
}
