package agent

import (
	"strings"

	"hubkeeper/internal/config"
)

// defaultShm is enough for a browser. It counts against the memory limit only as far as it is used.
const defaultShm = 512 << 20

// FromSettings returns the default agent, from which every other takes what it does not set.
func FromSettings(s config.Config) *Agent {
	return &Agent{
		Name: Default, Model: s.Model, Instructions: s.Instructions, BaseURL: s.AnthropicBaseURL, BudgetUSD: s.DailyBudget,
		Key: settingSecret(s, "ANTHROPIC_API_KEY", s.AnthropicAPIKey), AuthToken: settingSecret(s, "ANTHROPIC_AUTH_TOKEN", s.AnthropicAuthToken),
		Image: s.Image, BaseImage: s.Image, MemoryBytes: s.MemoryLimit, Pids: int64(s.PidsLimit), ShmBytes: defaultShm,
		RotateBytes: s.RotateBytes, RotateAge: s.RotateAge, Ceiling: s.IdleCeiling, Egress: Egress{Mode: EgressPublic},
	}
}

func settingSecret(s config.Config, name, value string) Secret {
	if file := strings.TrimSpace(s.Env[name+"_FILE"]); file != "" {
		return FileSecret(file)
	}
	return VariableSecret(name, value)
}
