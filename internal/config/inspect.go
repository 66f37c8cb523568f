package config

import "strings"

// Inspection is a Config with what a diagnosis needs to know of where it came from.
type Inspection struct {
	Config
	// Bad maps each unusable setting to its error. Its field in Config holds the default, which nobody asked for.
	Bad map[string]error
	// Given says which settings were set, in either form.
	Given map[string]bool
	// SecretFiles are the paths that secrets are read from, whether or not they exist.
	SecretFiles []string
	// Secrets are the values that must not be shown.
	Secrets []string
	// InlineSecrets means that the environment itself holds one of them.
	InlineSecrets bool
}

// Inspect is Load, keeping the settings apart.
func Inspect(env Environment) Inspection {
	in := Inspection{Bad: map[string]error{}, Given: map[string]bool{}}
	in.Config, _ = Load(env) // Each error is met again below.
	for _, s := range settings(&Config{}) {
		if _, err := s.load(env); err != nil {
			in.Bad[s.name] = err
		}
		value, err := s.read(env)
		in.Given[s.name] = value != "" || err != nil
		if !s.secret {
			continue
		}
		file := strings.TrimSpace(env[s.name+fileSuffix])
		if file != "" {
			in.SecretFiles = append(in.SecretFiles, file)
		} else if value != "" {
			in.InlineSecrets = true
		}
		if err != nil && !strings.HasPrefix(file, "/") {
			value = file // It may be the secret itself, put in the wrong variable.
		}
		if value != "" {
			in.Secrets = append(in.Secrets, value)
		}
	}
	if in.APIToken == "" && in.Bad["HUBKEEPER_DATA_DIR"] == nil {
		in.SecretFiles = append(in.SecretFiles, in.tokenFile())
	}
	return in
}
