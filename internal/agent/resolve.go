package agent

import (
	"cmp"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/docker/go-units"

	"hubkeeper/internal/config"
	"hubkeeper/internal/lazy"
	"hubkeeper/provider"
)

const (
	// maxInstructionBytes is under Linux's limit for one argument of a command.
	maxInstructionBytes = 100 << 10
	// maxDays is as many as a Duration can hold, in round figures.
	maxDays = 100_000
)

// maxWord is checked apart from its pattern, in which so long a count would slow every start of the program.
const maxWord = 500

var (
	// validName fits in an image's tag, a URL and a metric's label.
	validName    = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	validWord    = lazy.Regexp(`^[A-Za-z0-9][!-~]*$`)
	validPackage = lazy.Regexp(`^[a-z0-9][a-z0-9+.-]+(:[a-z0-9]+)?(=[A-Za-z0-9.+:~-]+)?$`)
)

// IsName reports whether an agent could have a name.
func IsName(name string) bool { return validName().MatchString(name) }

func checkName(at place, name string) {
	at.require(IsName(name), "a name is 1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit")
}

// resolve lays a spec over the environment's agent. It finds the faults that need no look at the host's files or variables.
func resolve(at place, name string, s spec, settings config.Config) *Agent {
	a := FromSettings(settings)
	a.Name = name
	checkName(at, name)
	a.chooseProvider(at, s, settings)
	a.Model = word(at.at("model"), s.Model, a.Model)
	if s.Instructions != nil {
		a.Instructions = *s.Instructions
		at.at("instructions").require(len(a.Instructions) <= maxInstructionBytes, "is over the limit of %d KiB", maxInstructionBytes>>10)
	}
	a.setImage(at, s)
	a.setCredentials(at, s, settings.Env)
	a.setLimits(at, s)
	a.setPlacement(at, s)
	a.setEgress(at, s)
	a.setSecrets(at, s, settings.Env)
	a.setTools(at, s)
	a.setMounts(at, s)
	a.setPeers(at, s)
	if a.Provider == provider.Codex {
		checkForCodex(at, s)
	}
	return a
}

func word(at place, value, fallback string) string {
	at.require(value == "" || len(value) <= maxWord && validWord().MatchString(value), "takes one word of ASCII")
	return cmp.Or(value, fallback)
}

func (a *Agent) setImage(at place, s spec) {
	a.BaseImage = word(at.at("image"), s.Image, a.BaseImage)
	a.Image, a.Packages = a.BaseImage, s.Packages
	for i, name := range s.Packages {
		at.at("packages").item(i).require(isPackageFile(name) || validPackage().MatchString(name), "takes one Debian package's name, or the path of a .deb file")
	}
	if len(s.Packages) > 0 {
		repository, _, _ := strings.Cut(a.BaseImage, "@")
		if colon := strings.LastIndex(repository, ":"); colon > strings.LastIndex(repository, "/") {
			repository = repository[:colon]
		}
		a.Image = repository + ":agent-" + a.Name
	}
}

func webAddress(at place, raw string) (*url.URL, bool) {
	u, err := url.Parse(raw)
	return u, at.require(err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "", "takes an http or https URL") &&
		at.require(u.User == nil, "cannot hold a user or a password: "+byReference)
}

func (a *Agent) setCredentials(at place, s spec, env config.Environment) {
	own := s.Key != nil || s.AuthToken != nil
	if s.BaseURL != "" {
		field := at.at("base_url")
		if u, ok := webAddress(field, s.BaseURL); ok && field.require(u.RawQuery == "", "cannot hold a query") {
			// The environment's credential is for the environment's address alone.
			own = own || a.BaseURL == nil || strings.TrimRight(u.String(), "/") != strings.TrimRight(a.BaseURL.String(), "/")
			a.BaseURL = u
		}
	}
	if own {
		a.Key, a.AuthToken = s.Key.resolve(at.at("key"), env), s.AuthToken.resolve(at.at("auth_token"), env)
	}
}

func (a *Agent) setLimits(at place, s spec) {
	setSize(at.at("memory"), s.Memory, &a.MemoryBytes)
	setSize(at.at("shm"), s.Shm, &a.ShmBytes)
	setSize(at.at("rotate_bytes"), s.RotateBytes, &a.RotateBytes)
	if s.Pids != nil && at.at("pids").require(*s.Pids > 0, "takes a whole number above 0") {
		a.Pids = *s.Pids
	}
	if days := s.RotateAgeDays; days != nil && at.at("rotate_age_days").require(isFinite(*days), "takes a number of days, such as 14 or 0.5") {
		a.RotateAge = time.Duration(math.Ceil(min(max(*days, 0), maxDays) * float64(24*time.Hour)))
	}
	if s.IdleCeiling != "" {
		ceiling, err := time.ParseDuration(s.IdleCeiling)
		at.at("idle_ceiling").require(err == nil && ceiling >= time.Millisecond, "takes a duration, such as 90s or 2h")
		a.Ceiling = ceiling
	}
	if usd := s.DailyBudgetUSD; usd != nil && at.at("daily_budget_usd").require(isFinite(*usd) && *usd > 0, "takes a number above 0, such as 50 or 2.5") {
		a.BudgetUSD = *usd
	}
}

func isFinite(n float64) bool { return !math.IsNaN(n) && !math.IsInf(n, 0) }

func setSize(at place, raw string, into *int64) {
	if raw == "" {
		return
	}
	bytes, err := units.RAMInBytes(raw)
	if at.require(err == nil && bytes > 0 && bytes < math.MaxInt64, "takes a size above 0, such as 512m or 4GiB") {
		*into = bytes
	}
}

func (a *Agent) setEgress(at place, s spec) {
	a.Egress = Egress{Mode: cmp.Or(s.Egress, EgressPublic), Allow: hostPatterns(at.at("allow"), s.Allow)}
	switch a.Egress.Mode {
	case EgressPublic:
	case EgressAllowList:
		at.at("allow").require(len(s.Allow) > 0, "needs at least one host with `egress: allow-list`; for no hosts, use `egress: none`")
	case EgressNone:
		at.at("allow").require(len(s.Allow) == 0, "has no effect with `egress: none`")
	default:
		at.at("egress").fault("takes public, allow-list or none")
	}
}

func hostPatterns(at place, hosts []string) (patterns []HostPattern) {
	for i, host := range hosts {
		// The parser's error quotes the text, which may be a URL with a password.
		pattern, err := ParseHostPattern(host)
		if at.item(i).require(err == nil, "takes a host name, an address or *.domain, with an optional :port, and no scheme or path") {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}
