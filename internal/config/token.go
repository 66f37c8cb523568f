package config

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"hubkeeper/internal/bounded"
)

// tokenPatience is how long a command waits for the data directory before it turns to the token's copy.
const tokenPatience = 2 * time.Second

func (c Config) tokenFile() string { return filepath.Join(c.DataDir, "api-token") }

// tokenCopy lets this host's commands ask the daemon what is wrong while the data directory is away.
func (c Config) tokenCopy() string {
	digest := sha256.Sum256([]byte(c.DataDir))
	return filepath.Join(c.RunDir, fmt.Sprintf("api-token-%x", digest[:6]))
}

// Token returns the API token: the configured one, or the one that the first start made.
func (c Config) Token() (string, error) {
	if c.APIToken != "" {
		return c.APIToken, nil
	}
	token, err := bounded.Call(tokenPatience, func() (string, error) { return ReadSecret(c.tokenFile()) })
	if err == nil {
		return token, nil
	}
	if _, unread := errors.AsType[syscall.Errno](err); c.RunDir != "" && (unread || errors.Is(err, bounded.ErrNoAnswer)) {
		if token, err := ReadSecret(c.tokenCopy()); err == nil {
			return token, nil
		}
	}
	return "", fmt.Errorf("no API token (%w): start `hubkeeper serve`, and run this with its HUBKEEPER_DATA_DIR or HUBKEEPER_API_TOKEN", err)
}

// EnsureToken is Token for the daemon, which makes one if the data directory has none.
func (c Config) EnsureToken() (string, error) {
	token, err := c.ensureToken()
	if err != nil {
		return "", err
	}
	return token, c.CheckReadToken(token)
}

// CheckReadToken refuses a read token that could act, given the full one.
func (c Config) CheckReadToken(full string) error {
	if full != "" && c.ReadToken == full {
		return errors.New("HUBKEEPER_READ_TOKEN is the same as the API token, so its holders could act: give it a value of its own")
	}
	return nil
}

func (c Config) ensureToken() (string, error) {
	if c.APIToken != "" {
		return c.APIToken, nil
	}
	if err := c.KeepToken(rand.Text()); err != nil {
		return "", err
	}
	token, err := ReadSecret(c.tokenFile())
	if err != nil {
		return "", fmt.Errorf("no API token (%w): remove that file for a new one, or set HUBKEEPER_API_TOKEN", err)
	}
	if c.RunDir != "" {
		err = placeSecret(c.tokenCopy(), token, os.Rename)
	}
	return token, err
}

// KeepToken stores a token in the data directory, unless one is there or is configured.
func (c Config) KeepToken(token string) error {
	if c.APIToken != "" {
		return nil
	}
	if _, err := os.Lstat(c.tokenFile()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A link, unlike a rename, loses to a host that made a token at the same moment.
	if err := placeSecret(c.tokenFile(), token, os.Link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func placeSecret(path, secret string, move func(from, to string) error) error {
	partial, err := os.CreateTemp(filepath.Dir(path), ".api-token")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = fmt.Fprintln(partial, secret)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return move(partial.Name(), path)
}
