package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"syscall"

	"hubkeeper/internal/api"
	"hubkeeper/internal/client"
	"hubkeeper/internal/config"
	"hubkeeper/internal/oncall"
)

func (e *exam) daemon(ctx context.Context) []Finding {
	// Without a token, the refusal still shows that a daemon is there.
	token, tokenErr := e.Token()
	daemon := client.At(e.Listen, token)
	defer daemon.Close()
	status, err := daemon.Status(ctx)
	refusal, refused := errors.AsType[*client.Refusal](err)
	switch {
	case err == nil && status.Version != "":
		e.noteDaemon()
		return append(ok("hubkeeper %s answers at %s, and takes the token", status.Version, e.Listen), ownView(status)...)
	case refused && refusal.Status == http.StatusUnauthorized:
		e.noteDaemon()
		return e.tokenRefused(tokenErr)
	case errors.Is(err, syscall.ECONNREFUSED):
		return e.notRunning(tokenErr)
	case ctx.Err() != nil:
		return fault(fmt.Sprintf("no answer from %s in %s", e.Listen, checkTimeout),
			"read the daemon's log: it may still be starting; if it hangs, a restart loses no message")
	default:
		return fault("no status from "+e.Listen+": "+cmp.Or(err, errNotOurs).Error(),
			"stop what listens there, or correct HUBKEEPER_LISTEN; after an upgrade, restart the daemon")
	}
}

var errNotOurs = errors.New("what listens there is not hubkeeper")

func (e *exam) tokenRefused(tokenErr error) []Finding {
	detail := "a daemon answers at " + e.Listen + ", and refuses this API token"
	if tokenErr != nil {
		detail = fmt.Sprintf("a daemon answers at %s, but there is no token to ask it with (%v)", e.Listen, errors.Unwrap(tokenErr))
	}
	if e.shutOut(tokenErr) || (e.unknown("HUBKEEPER_API_TOKEN") && (tokenErr != nil || e.unknown("HUBKEEPER_DATA_DIR"))) {
		return warning(detail, useEnvFile)
	}
	return fault(detail, "give this the daemon's HUBKEEPER_API_TOKEN or HUBKEEPER_DATA_DIR; if the token was changed, restart the daemon")
}

// notRunning is no fault before the first start, so that a new installation can be checked first.
func (e *exam) notRunning(tokenErr error) []Finding {
	detail := "nothing listens at " + e.Listen
	if e.Runner == config.RunnerKubernetes {
		return fault(detail, "run this in a supervisor's pod; if this is one, `kubectl logs` says why it does not serve")
	}
	if entries, err := os.ReadDir(e.DataDir); errors.Is(err, fs.ErrNotExist) || (err == nil && len(entries) == 0) {
		return warning(detail+", and no daemon has used "+e.DataDir+" yet", "start `hubkeeper serve`; if it runs with other settings, give them with `--env-file`")
	}
	findings := fault(detail, "start `hubkeeper serve`, or `systemctl start hubkeeper`; `journalctl -u hubkeeper` says why it stopped")
	if tokenErr != nil && !errors.Is(tokenErr, fs.ErrNotExist) {
		findings = append(findings, fault(errors.Unwrap(tokenErr).Error(), "run this as the daemon's user; if the file is damaged, remove it for a new token")...)
	}
	return findings
}

// ownView is the trouble that the daemon sees, with its own settings and as its own user.
func ownView(status api.Status) (findings []Finding) {
	for _, found := range status.Findings {
		fix := cmp.Or(found.Help, found.Next)
		switch found.Level {
		case oncall.Trouble:
			findings = append(findings, fault("it reports: "+found.Summary, fix)...)
		case oncall.Warning:
			findings = append(findings, warning("it reports: "+found.Summary, fix)...)
		case oncall.OK:
		}
	}
	// A conversation's trouble need not be the installation's.
	if i := slices.IndexFunc(status.Active, func(why api.Why) bool { return why.Level > oncall.OK }); i >= 0 {
		worst := status.Active[i]
		findings = append(findings, warning("it reports of "+worst.Conversation+": "+worst.Summary,
			"`hubkeeper why "+worst.Conversation+"` says more, and `hubkeeper status` lists any others")...)
	}
	return findings
}
