package gateway

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"hubkeeper/internal/agent"
)

// sandboxLoopback is where a run finds its gate.
const sandboxLoopback = "127.0.0.1"

// gitUser is the name that GitHub asks for with an app's token. GitLab and Gitea take any.
const gitUser = "x-access-token"

// bundleVariables name the whole list of roots for OpenSSL and Go, curl, git, Python's requests, and pip.
var bundleVariables = []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT"}

// NeedsTrust reports whether the run must be shown layout.Trust, which then exists.
func (g *Gate) NeedsTrust() bool { return g.signer != nil }

// Env returns the variables for a run that reaches the gate at gateURL, and sees layout.Trust at trustDir.
func (g *Gate) Env(gateURL, trustDir string) []string {
	// Loopback is the sandbox's own. Where the operator names it, the supervisor's is meant.
	noProxy := strings.Join(slices.DeleteFunc([]string{"localhost", sandboxLoopback, "::1"}, g.names), ",")
	env := []string{
		"HTTP_PROXY=" + gateURL, "http_proxy=" + gateURL,
		"HTTPS_PROXY=" + gateURL, "https_proxy=" + gateURL,
		"NO_PROXY=" + noProxy, "no_proxy=" + noProxy,
	}
	if g.NeedsTrust() {
		env = append(env, "NODE_EXTRA_CA_CERTS="+path.Join(trustDir, extraFile))
		for _, name := range bundleVariables {
			env = append(env, name+"="+path.Join(trustDir, bundleFile))
		}
	}
	for _, secret := range g.secrets {
		env = append(env, secret.Name+"="+secret.placeholder)
	}
	return append(env, g.gitEnv()...)
}

// names reports whether the operator named host for this agent, with whichever port.
func (g *Gate) names(host string) bool {
	isHost := func(pattern agent.HostPattern) bool { return pattern.Host() == host }
	return slices.ContainsFunc(g.run.Agent.Egress.Allow, isHost) ||
		slices.ContainsFunc(g.secrets, func(secret boundSecret) bool { return slices.ContainsFunc(secret.Hosts, isHost) })
}

// gitEnv gives git a credential helper for each bound host, which answers with the placeholder.
func (g *Gate) gitEnv() []string {
	var env []string
	count, _ := strconv.Atoi(g.run.Agent.Env["GIT_CONFIG_COUNT"]) // The agent may have settings of its own.
	for _, secret := range g.secrets {
		for _, host := range secret.Hosts {
			env = append(env,
				fmt.Sprintf("GIT_CONFIG_KEY_%d=credential.https://%s.helper", count, host),
				fmt.Sprintf("GIT_CONFIG_VALUE_%d=!f() { echo username=%s; echo password=%s; }; f", count, gitUser, secret.placeholder))
			count++
		}
	}
	if len(env) == 0 {
		return nil
	}
	return append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", count))
}
