// Package auth signs and checks the tokens that say who is typing and who may ask.
package auth

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// KeyFileName is the signing key's name in the data folder.
const KeyFileName = "token.key"

// leastKeyBytes is what RFC 7518 requires for HS256.
const leastKeyBytes = 32

// ReadKey reads the secret that the host application shares: the file's text, without space round it.
func ReadKey(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if content = bytes.TrimSpace(content); len(content) < leastKeyBytes {
		return nil, fmt.Errorf("%s: the key must be at least %d bytes long", path, leastKeyBytes)
	}
	return content, nil
}

// ReadOrCreateKey makes the folder's key if it has none. Processes that race get the same one.
func ReadOrCreateKey(folder string) ([]byte, error) {
	path := filepath.Join(folder, KeyFileName)
	if key, err := ReadKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	draft, err := os.CreateTemp(folder, KeyFileName+".*")
	if err != nil {
		return nil, err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(rand.Text() + rand.Text() + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return nil, err
	}
	// Unlike a rename, a link never replaces the key of whoever came first.
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return ReadKey(path)
}
