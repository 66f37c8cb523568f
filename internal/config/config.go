// Package config reads hubkeeper's settings from the environment.
package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"hubkeeper/internal/plaintext"
	"hubkeeper/provider"
)

// Config is every setting, with defaults applied. settings.go says what each means.
type Config struct {
	RotateBytes int64
	// RotateAge is zero when the age cap is off.
	RotateAge time.Duration
	// ArchiveRetention is zero when originals are kept for ever.
	ArchiveRetention time.Duration

	IdleCeiling, StartDeadline, TurnLimit, OutageLimit, DrainTimeout, Lease time.Duration

	DataDir, RunDir          string
	DatabaseURL, PostgresBin string
	Listen, APIToken         string
	Advertise, ReadToken     string
	EventRetention           time.Duration
	DiskFloor                int64
	// DailyBudget is in US dollars, and zero for none.
	DailyBudget float64
	PricesFile  string
	HostID      string
	LogLevel    zerolog.Level

	Runner        Runner
	DockerHost    string
	Cluster       Cluster
	Image         string
	MaxContainers int
	MemoryLimit   int64
	PidsLimit     int
	// Path is where the process runner looks for the CLI.
	Path string
	// Env is the whole environment, for the secrets that agents name and for the host's own proxy.
	Env Environment

	Model, Instructions                 string
	AnthropicAPIKey, AnthropicAuthToken string
	AnthropicBaseURL                    *url.URL
	OpenAIAPIKey                        string
	Channels                            Channels
	OpenAIBaseURL                       *url.URL
	Provider                            provider.Name

	// Warnings name the unreadable values that fell back to their defaults.
	Warnings []string
}

// Runner names an implementation of the runner seam.
type Runner string

// The runners.
const (
	RunnerDocker     Runner = "docker"
	RunnerKubernetes Runner = "kubernetes"
	RunnerProcess    Runner = "process"
)

// Environment maps variables to their values.
type Environment map[string]string

// ParseEnvironment takes NAME=value pairs, as os.Environ gives them.
func ParseEnvironment(pairs []string) Environment {
	env := Environment{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

// Load reads every setting. Its error has a line for each bad one, naming the variable and what it takes.
// The others are set even then.
func Load(env Environment) (Config, error) {
	return load(env, func(setting) bool { return true })
}

// LoadForClient reads only what finds the daemon, so that a command works for a user who cannot read its other secrets.
func LoadForClient(env Environment) (Config, error) {
	return load(env, func(s setting) bool { return s.client })
}

// LoadCaps reads only the rotation caps, for commands that work with no daemon.
func LoadCaps(env Environment) (Config, error) {
	return load(env, func(s setting) bool { return strings.HasPrefix(s.name, "CLAUDE_TRANSCRIPT_") })
}

func load(env Environment, wanted func(setting) bool) (Config, error) {
	c := Config{Path: env["PATH"], Env: env}
	var faults []error
	for _, s := range settings(&c) {
		if !wanted(s) {
			continue
		}
		warning, err := s.load(env)
		if warning != "" {
			c.Warnings = append(c.Warnings, warning)
		}
		faults = append(faults, err)
	}
	return c, errors.Join(faults...)
}

func (s setting) load(env Environment) (warning string, err error) {
	fallback := s.fallback
	if s.derive != nil {
		fallback = s.derive(env)
	}
	value, fault := s.read(env)
	if fault == nil && value != "" {
		if s.value.set(value) {
			return "", nil
		}
		fault = fmt.Errorf("%s is %q, but takes %s", s.name, value, s.value.takes)
		// A URL may hold a password before an @, or a key after a ?.
		if s.secret || strings.ContainsAny(value, "@?") {
			fault = fmt.Errorf("%s takes %s", s.name, s.value.takes)
		}
	}
	if fallback != "" {
		s.value.set(fallback)
	} else if s.derive != nil && fault == nil {
		fault = fmt.Errorf("%s has no default on this machine: set it to %s", s.name, s.value.takes)
	}
	if fault != nil && s.lenient {
		return fmt.Sprintf("%v; using the default, %s", fault, fallback), nil
	}
	return "", fault
}

// read returns the variable's value or, for a secret, the contents of the file that its _FILE form names.
func (s setting) read(env Environment) (string, error) {
	value, file := strings.TrimSpace(env[s.name]), strings.TrimSpace(env[s.name+fileSuffix])
	if !s.secret || file == "" {
		return value, nil
	}
	if value != "" {
		return "", fmt.Errorf("%s and %[1]s%s are both set: keep one", s.name, fileSuffix)
	}
	value, err := ReadSecret(file)
	if err != nil {
		return "", fmt.Errorf("%s%s: %w", s.name, fileSuffix, err)
	}
	return value, nil
}

// ReadSecret returns a file's one value, without the byte order mark and white space that editors add.
func ReadSecret(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(plaintext.Decode(file))
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(string(text))
	if secret == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return secret, nil
}

func defaultDataDir(env Environment) string {
	switch {
	case os.Getuid() == 0:
		return "/var/lib/hubkeeper"
	case env["XDG_STATE_HOME"] != "":
		return filepath.Join(env["XDG_STATE_HOME"], "hubkeeper")
	case env["HOME"] != "":
		return filepath.Join(env["HOME"], ".local/state/hubkeeper")
	default:
		return ""
	}
}

func defaultRunDir(env Environment) string {
	switch {
	case os.Getuid() == 0:
		return "/run/hubkeeper"
	case env["XDG_RUNTIME_DIR"] != "":
		return filepath.Join(env["XDG_RUNTIME_DIR"], "hubkeeper")
	default:
		return fmt.Sprintf("/tmp/hubkeeper-%d", os.Getuid())
	}
}

// defaultHostID hashes the machine id, which is meant to stay private. Host names change and repeat, so they are not used.
// A machine without an id is a new host after each boot, when none of its containers is left anyway.
func defaultHostID(Environment) string {
	for _, file := range []string{"/etc/machine-id", "/proc/sys/kernel/random/boot_id"} {
		if id, err := ReadSecret(file); err == nil {
			sum := sha256.Sum256([]byte("hubkeeper " + id))
			return hex.EncodeToString(sum[:6])
		}
	}
	return ""
}

func defaultMaxContainers(Environment) string {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return ""
	}
	return fmt.Sprint(max(2, uint64(info.Totalram)*uint64(info.Unit)>>30)) //nolint:unconvert // The field's type varies by architecture.
}
