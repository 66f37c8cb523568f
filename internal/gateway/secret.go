package gateway

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"hubkeeper/internal/agent"
)

// credentialHeaders are where a placeholder is swapped. A host may store or show any other, such as User-Agent.
var credentialHeaders = []string{"Authorization", "Private-Token", "X-Api-Key", "Api-Key", "X-Auth-Token", "X-Goog-Api-Key"}

// boundSecret is a secret, and what one run holds in its place.
type boundSecret struct {
	agent.HostSecret
	placeholder string
}

func bind(secrets []agent.HostSecret) []boundSecret {
	bound := make([]boundSecret, len(secrets))
	for i, secret := range secrets {
		bound[i] = boundSecret{secret, newPlaceholder()}
	}
	return bound
}

func (s boundSecret) patternsFor(to destination) []agent.HostPattern {
	return slices.DeleteFunc(slices.Clone(s.Hosts), func(pattern agent.HostPattern) bool { return !pattern.Matches(to.host, to.port, httpsPort) })
}

func (g *Gate) secretsFor(to destination) []boundSecret {
	return slices.DeleteFunc(slices.Clone(g.secrets), func(secret boundSecret) bool { return len(secret.patternsFor(to)) == 0 })
}

func readSecret(secret agent.Secret) (string, error) {
	value, err := secret.Read()
	if err == nil && !httpguts.ValidHeaderFieldValue(value) {
		return "", fmt.Errorf("%s holds more than one line, or a control character", secret)
	}
	return value, err
}

// addSecrets swaps placeholders in header, and returns each form in which the host may repeat a secret.
func addSecrets(header http.Header, secrets []boundSecret) (forms []string, err error) {
	for _, secret := range secrets {
		value, err := readSecret(secret.Secret)
		if err != nil {
			return nil, fmt.Errorf("the secret %s cannot be read: %w", secret.Name, err)
		}
		forms = append(forms, value)
		for _, name := range credentialHeaders {
			for i, text := range header[name] {
				scheme, encoded, _ := strings.Cut(text, " ")
				login, err := base64.StdEncoding.DecodeString(encoded)
				if err != nil || !strings.EqualFold(scheme, "Basic") || !strings.Contains(string(login), secret.placeholder) {
					header[name][i] = strings.Replace(text, secret.placeholder, value, 1)
					continue
				}
				encoded = base64.StdEncoding.EncodeToString([]byte(strings.Replace(string(login), secret.placeholder, value, 1)))
				header[name][i], forms = "Basic "+encoded, append(forms, encoded)
			}
		}
	}
	return slices.DeleteFunc(forms, func(form string) bool { return len(form) < minSecretLength }), nil
}
