package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"hubkeeper/internal/config"
	"hubkeeper/internal/lazy"
	"hubkeeper/provider"
)

const (
	maxSecretBytes = 64 << 10
	oursToSet      = "that variable is hubkeeper's to set"
)

var (
	validVariable = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// ourVariable matches what leads the CLI to its gateway and its files.
	ourVariable = lazy.Regexp(`^(HOME|CLAUDE_CONFIG_DIR|CLAUDE_CODE_(OAUTH_TOKEN|USE_(BEDROCK|VERTEX|FOUNDRY))|` +
		`ANTHROPIC_(API_KEY|AUTH_TOKEN|BASE_URL)|(?i:(https?|all|no)_proxy))$`)
	// secretName matches variables and headers that are meant to hold a secret.
	secretName = lazy.Regexp(`(?i)password$|(^|[_-])(token|secret|secret_key|api[_-]?key|access_key|authorization)$`)
)

func (r *reference) resolve(at place, env config.Environment) Secret {
	switch {
	case r == nil, !at.require((r.File == "") != (r.Env == ""), "needs either file or env"):
		return Secret{}
	case r.File != "":
		return FileSecret(r.File)
	}
	if secret := VariableSecret(r.Env, strings.TrimSpace(env[r.Env])); secret.IsSet() {
		return secret
	}
	return Secret{From: r.Env, read: func() (string, error) { return "", fmt.Errorf("%s is not set in the supervisor's environment", r.Env) }}
}

// check finds a secret that is missing now. It does not quote the reference, in case that is the secret itself.
func (r *reference) check(at place, env config.Environment) {
	switch {
	case r == nil:
	case r.Env != "":
		at.at("env").require(strings.TrimSpace(env[r.Env]) != "", "that variable is not set in the supervisor's environment")
	case r.File != "":
		at = at.at("file")
		if info, ok := stat(at, r.File); ok && at.require(info.Mode().IsRegular() && info.Size() <= maxSecretBytes, "takes a regular file of at most %d KiB", maxSecretBytes>>10) {
			value, err := config.ReadSecret(r.File)
			at.require(err == nil && !strings.ContainsAny(value, "\r\n\x00"), "the supervisor must be able to read that file, and find one line of text in it")
		}
	}
}

func stat(at place, path string) (fs.FileInfo, bool) {
	if !at.require(strings.HasPrefix(path, "/"), "takes a path, which must be absolute when the YAML is not from a file") {
		return nil, false
	}
	info, err := os.Stat(path)
	return info, at.require(err == nil, "the supervisor cannot open that path: %v", errors.Unwrap(err))
}

func checkVariable(at place, name string) {
	at.require(validVariable().MatchString(name), "a variable's name is letters, digits and '_', and does not start with a digit")
	at.require(!ourVariable().MatchString(name), oursToSet)
}

func (a *Agent) setSecrets(at place, s spec, env config.Environment) {
	named := map[string]bool{}
	for i, secret := range s.Secrets {
		at := at.at("secrets").item(i)
		checkVariable(at.at("name"), secret.Name)
		_, inEnv := s.Env[secret.Name]
		at.at("name").require(!named[secret.Name] && !inEnv, "is given twice, here or under env")
		named[secret.Name] = true
		at.at("hosts").require(len(secret.Hosts) > 0, "needs at least one host")
		a.Secrets = append(a.Secrets, HostSecret{Name: secret.Name, Secret: secret.reference().resolve(at, env), Hosts: hostPatterns(at.at("hosts"), secret.Hosts)})
	}
}

func (s secretSpec) reference() *reference { return &reference{File: s.File, Env: s.Env} }

func (a *Agent) setTools(at place, s spec) {
	a.Env, a.MCPServers = s.Env, map[string]provider.MCPServer{}
	for name := range s.Env {
		checkVariable(at.at("env").at(name), name)
	}
	refuseLiterals(at.at("env"), s.Env)
	for name, server := range s.MCPServers {
		at := at.at("mcp_servers").at(name)
		checkName(at, name)
		if server.URL == "" {
			at.require(server.Command != "" && len(server.Headers) == 0, "needs either command (with args and env) or url (with headers)")
		} else {
			webAddress(at.at("url"), server.URL)
			at.require(server.Command == "" && len(server.Args)+len(server.Env) == 0, "needs either command (with args and env) or url (with headers)")
		}
		refuseLiterals(at.at("env"), server.Env)
		refuseLiterals(at.at("headers"), server.Headers)
		a.MCPServers[name] = provider.MCPServer(server)
	}
}

// refuseLiterals keeps out of the database and the sandbox what is, by its name, a secret.
func refuseLiterals(at place, values map[string]string) {
	for name, value := range values {
		at.at(name).require(!secretName().MatchString(name) || value == "" || strings.Contains(value, "${"),
			"a secret is never written here: list it under `secrets`, which sets its variable, and refer to that as ${NAME}")
	}
}

// checkFiles finds the secrets and packages that this host does not have.
func (s spec) checkFiles(at place, env config.Environment) {
	s.Key.check(at.at("key"), env)
	s.AuthToken.check(at.at("auth_token"), env)
	for i, secret := range s.Secrets {
		secret.reference().check(at.at("secrets").item(i), env)
	}
	for i, name := range s.Packages {
		if isPackageFile(name) {
			stat(at.at("packages").item(i), name)
		}
	}
}
