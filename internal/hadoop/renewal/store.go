package renewal

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
)

const (
	fileName    = "fetched-tokens.json"
	fileVersion = 1
)

// Store is a folder that outlives the master.
type Store interface {
	ReadFile(ctx context.Context, name string) ([]byte, error)
	WriteFile(ctx context.Context, name string, data []byte) error
}

// storedFile lets the next attempt go on renewing the tokens of the containers that it adopts.
// Workers can read the folder, and one that could read the tokens would never lose its access.
type storedFile struct {
	Version int `json:"version"`
	// Encrypted is a list of fetchedToken in JSON, under AES-GCM.
	Encrypted []byte `json:"encrypted"`
}

func (k *Keeper) cipher() (cipher.AEAD, error) {
	block, err := aes.NewCipher(k.config.StorageKey)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// save waits until restore has succeeded, or it would overwrite what an earlier attempt left.
func (k *Keeper) save(ctx context.Context) error {
	if !k.mustSave || k.mustRestore {
		return nil
	}
	aead, err := k.cipher()
	if err != nil {
		return err
	}
	plain, _ := json.Marshal(k.fetched) // These types cannot fail.
	file, _ := json.Marshal(storedFile{Version: fileVersion, Encrypted: aead.Seal(nil, nil, plain, nil)})
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	if err := k.config.Store.WriteFile(ctx, fileName, file); err != nil {
		return fmt.Errorf("saving the tokens for the next attempt: %w", err)
	}
	k.mustSave = false
	return nil
}

func (k *Keeper) restore(ctx context.Context) error {
	if !k.mustRestore {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	data, err := k.config.Store.ReadFile(ctx, fileName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("reading an earlier attempt's tokens: %w", err)
	}
	k.mustRestore = false
	if err == nil {
		earlier, err := k.decode(data)
		if err != nil {
			k.config.Logger.Warn("the tokens of containers from earlier attempts will not be renewed", "file", fileName, "error", err)
		}
		k.fetched = append(k.fetched, earlier...)
	}
	return nil
}

func (k *Keeper) decode(data []byte) (fetched []*fetchedToken, err error) {
	var file storedFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	if file.Version != fileVersion {
		return nil, fmt.Errorf("it has version %d, and this build reads version %d", file.Version, fileVersion)
	}
	aead, err := k.cipher()
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, file.Encrypted, nil)
	if err == nil {
		err = json.Unmarshal(plain, &fetched)
	}
	return fetched, err
}
