package agent

import "hubkeeper/internal/config"

// Secret says where a value is, and prints as that. The zero Secret is none.
type Secret struct {
	// From is the file or the variable, for messages.
	From string
	read func() (string, error)
}

// FileSecret is read at each use, so a replaced file takes effect at once.
func FileSecret(path string) Secret {
	return Secret{From: path, read: func() (string, error) { return config.ReadSecret(path) }}
}

// VariableSecret is the value that a variable of the supervisor's has. An empty one is none.
func VariableSecret(name, value string) Secret {
	if value == "" {
		return Secret{}
	}
	return Secret{From: name, read: func() (string, error) { return value, nil }}
}

// IsSet reports whether there is a secret.
func (s Secret) IsSet() bool { return s.read != nil }

// Read returns the value as it is now, or nothing if there is no secret.
func (s Secret) Read() (string, error) {
	if s.read == nil {
		return "", nil
	}
	return s.read()
}

func (s Secret) String() string { return s.From }
