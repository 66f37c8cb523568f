package config

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

func (c Config) tokenFile() string { return filepath.Join(c.DataDir, "api-token") }

// Token returns the API token: the configured one, or the one that the first start made.
func (c Config) Token() (string, error) {
	if c.APIToken != "" {
		return c.APIToken, nil
	}
	token, err := ReadSecret(c.tokenFile())
	if err != nil {
		return "", fmt.Errorf("no API token (%w): start `hubkeeper serve`, and run this with its HUBKEEPER_DATA_DIR or HUBKEEPER_API_TOKEN", err)
	}
	return token, nil
}

// EnsureToken is Token, making one if there is none.
func (c Config) EnsureToken() (string, error) {
	if token, err := c.Token(); !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	partial, err := os.CreateTemp(c.DataDir, ".api-token")
	if err != nil {
		return "", err
	}
	defer os.Remove(partial.Name())
	_, err = fmt.Fprintln(partial, rand.Text())
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return "", err
	}
	// A link, unlike a rename, loses to a host that made a token at the same moment.
	if err := os.Link(partial.Name(), c.tokenFile()); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return c.Token()
}
