package bootstrap

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// minKey is the length of the shortest secret that a user may choose. Whoever
// overhears a handshake can test guesses at leisure.
const minKey = 16

// userKey returns the key of a job whose launcher carries no secret, and words
// for where it is from. If create is set, it makes the key file on first use.
func userKey(env environment, create bool) (key []byte, origin string, err error) {
	key, origin = []byte(env.get(secretVariable)), secretVariable
	if len(key) == 0 {
		origin = filepath.Join(env.get("HOME"), ".gompi", "key")
		if env.get("HOME") == "" {
			err = errors.New("HOME is not set")
		} else {
			key, err = readKey(origin, create)
		}
	}
	if err == nil && len(key) < minKey {
		err = fmt.Errorf("%s has %d characters", origin, len(key))
	}
	if err != nil {
		return nil, "", fmt.Errorf("the job needs a secret: %w; give all ranks the same random text of %d or more characters, "+
			"in %s or in the file ~/.gompi/key", err, minKey, secretVariable)
	}
	return key, origin, nil
}

func readKey(path string, create bool) ([]byte, error) {
	info, err := os.Stat(path)
	if create && errors.Is(err, fs.ErrNotExist) {
		if err = createKey(path); err == nil {
			info, err = os.Stat(path)
		}
	}
	if err != nil {
		return nil, err
	}
	if info.Mode().Perm()&0o077 != 0 {
		return nil, fmt.Errorf("other users have access to %s, which needs chmod 600", path)
	}
	key, err := os.ReadFile(path)
	return bytes.TrimSpace(bytes.TrimPrefix(key, []byte("\ufeff"))), err
}

// createKey is run by many ranks at once. A link makes one whole file win, also
// on NFS.
func createKey(path string) error {
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "key.")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintln(draft, rand.Text()+rand.Text())
	if err = errors.Join(err, draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// derive returns a secret for one purpose.
func derive(key, purpose []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(purpose)
	return mac.Sum(nil)
}
