package staging

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/bobbin/bobbin/internal/jsonlines"
	"github.com/bobbin/bobbin/internal/lazyregexp"
	"github.com/bobbin/bobbin/records"
)

const (
	// KeyLifetime is how long a key is remembered after its last use.
	KeyLifetime = 90 * 24 * time.Hour

	keyVersion    = 1
	keyRecordName = "record.json"
	// keptKeyRecords is more than one because a listing is not atomic on every filesystem. It must
	// not miss both a new record and the one that has just been removed in its favour.
	keptKeyRecords = 8
)

// A KeyFolder says which application has one of a user's keys. Package once decides what it says.
//
// Each change is a new record, in a subfolder with the next number. The subfolder is filled under
// another name and then renamed, which fails if the number is taken. So of all who read the same
// record only one can write the next, and a writer that is killed leaves no half of one.
type KeyFolder struct{ folder Folder }

// KeyRecord is the state of a key.
type KeyRecord struct {
	Version int `json:"version"`
	// Key is there for people, since the folder is named by a hash.
	Key string `json:"key"`
	// Claims has one entry for each cluster that shares the staging root and has seen the key.
	Claims []KeyClaim `json:"claims"`

	number int
}

// A KeyClaim is one client's turn to submit the application of a key.
type KeyClaim struct {
	// ID is random. Client names the process, for messages.
	ID     string    `json:"id"`
	Client string    `json:"client"`
	Made   time.Time `json:"made"`
	// Cluster has the addresses of the resource managers.
	Cluster []string `json:"cluster"`
	// Application, with its Name, Type and Tags, is recorded before the resource manager is sent it.
	Application records.ApplicationID `json:"application,omitzero"`
	Name        string                `json:"name,omitempty"`
	Type        string                `json:"type,omitempty"`
	Tags        []string              `json:"tags,omitempty"`
	// Accepted means that the resource manager took it. Abandoned means that the client gave up
	// without learning whether it had.
	Accepted  bool `json:"accepted,omitempty"`
	Abandoned bool `json:"abandoned,omitempty"`
}

// KeyName returns the name of the folder for a user's key, which may be any text.
func KeyName(user, key string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(user+"\x00"+key)))
}

func (a *Area) keys() string { return path.Join(a.root, "keys") }

// Key returns the folder with a name from KeyName, whether or not it exists.
func (a *Area) Key(name string) *KeyFolder {
	return &KeyFolder{Folder{files: a.files, path: path.Join(a.keys(), name)}}
}

// URL returns the folder's address.
func (k *KeyFolder) URL() string { return k.folder.URL() }

// Touch marks the key as in use.
func (k *KeyFolder) Touch(ctx context.Context) error {
	return k.folder.files.Touch(ctx, k.folder.path, time.Now())
}

// Touched returns when the key was last touched or changed, by the clock of whoever did it.
func (k *KeyFolder) Touched(ctx context.Context) (time.Time, error) {
	info, err := k.folder.files.Stat(ctx, k.folder.path)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// numbers returns those of the records, in order.
func (k *KeyFolder) numbers(ctx context.Context) (numbers []int, err error) {
	entries, err := k.folder.List(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil && number > 0 {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// Read returns the latest record, which is empty for a new key.
func (k *KeyFolder) Read(ctx context.Context) (KeyRecord, error) {
	for missing := 0; ; {
		numbers, err := k.numbers(ctx)
		if err != nil || len(numbers) == 0 {
			return KeyRecord{}, err
		}
		record := KeyRecord{number: slices.Max(numbers)}
		err = k.folder.readKeyFile(ctx, path.Join(strconv.Itoa(record.number), keyRecordName), &record)
		if !errors.Is(err, fs.ErrNotExist) || record.number == missing {
			return record, err
		}
		missing = record.number // Later records may have pushed it out since the listing.
	}
}

func (f *Folder) readKeyFile(ctx context.Context, name string, into any) error {
	data, err := f.ReadFile(ctx, name)
	if err != nil {
		return err
	}
	var header struct{ Version int }
	if err = json.Unmarshal(data, &header); err == nil {
		err = jsonlines.CheckVersion(header.Version, keyVersion)
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", f.files.URL(f.join(name)), err)
	}
	return nil
}

// Propose writes a changed record as the successor of the one that Read returned. It is no error if
// another writer was first, so only the next Read tells whether the change holds.
func (k *KeyFolder) Propose(ctx context.Context, record KeyRecord) error {
	record.Version = keyVersion
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	files := k.folder.files
	partial := Folder{files: files, path: k.folder.join(partialPrefix + rand.Text())}
	if err = files.MkdirAll(ctx, partial.path); err == nil {
		err = partial.WriteFile(ctx, keyRecordName, data)
	}
	if err == nil {
		err = files.Rename(ctx, partial.path, k.folder.join(strconv.Itoa(record.number+1)))
	}
	if err != nil {
		_ = partial.Delete(ctx) // At worst it goes with the key.
	}
	// Filesystems have no one error for a name that is taken, so the listing decides.
	numbers, listErr := k.numbers(ctx)
	if len(numbers) == 0 || slices.Max(numbers) <= record.number {
		return errors.Join(err, listErr)
	}
	for _, old := range numbers[:max(0, len(numbers)-keptKeyRecords)] {
		_ = k.folder.Remove(ctx, strconv.Itoa(old)) // The next writer tries again.
	}
	return nil
}

type keySuccess struct {
	Version  int       `json:"version"`
	Finished time.Time `json:"finished"`
}

func successName(id records.ApplicationID) string { return "succeeded-" + id.String() + ".json" }

// NoteSuccess records that an application has succeeded, for when the resource manager has forgotten it.
func (k *KeyFolder) NoteSuccess(ctx context.Context, id records.ApplicationID, finished time.Time) error {
	if noted, err := k.folder.has(ctx, successName(id)); noted || err != nil {
		return err
	}
	data, err := json.Marshal(keySuccess{keyVersion, finished.UTC()})
	if err != nil {
		return err
	}
	return k.folder.WriteFile(ctx, successName(id), data)
}

// Success returns the time that NoteSuccess recorded, and whether it did.
func (k *KeyFolder) Success(ctx context.Context, id records.ApplicationID) (finished time.Time, noted bool, err error) {
	if noted, err = k.folder.has(ctx, successName(id)); !noted {
		return finished, false, err
	}
	var success keySuccess
	err = k.folder.readKeyFile(ctx, successName(id), &success)
	return success.Finished, err == nil, err
}

// KeyOf returns the folder of the application's key, or nil if it has none.
func (f *Folder) KeyOf(m *Manifest) *KeyFolder {
	if m.KeyName == "" {
		return nil
	}
	area := Area{files: f.files, root: path.Dir(path.Dir(f.path))}
	return area.Key(m.KeyName)
}

var keyNamePattern = lazyregexp.New(`^[0-9a-f]{64}$`)

// SweepKeys removes some of the keys that have passed KeyLifetime, unless their application still
// has its staging folder, and so may be running.
func (a *Area) SweepKeys(ctx context.Context) error {
	entries, err := a.list(ctx, a.keys())
	entries = slices.DeleteFunc(entries, func(e fs.FileInfo) bool {
		return !keyNamePattern().MatchString(e.Name()) || time.Since(e.ModTime()) < KeyLifetime
	})
	for _, entry := range entries[:min(len(entries), sweepBatch)] {
		err = errors.Join(err, a.sweepKey(ctx, a.Key(entry.Name())))
	}
	return err
}

func (a *Area) sweepKey(ctx context.Context, key *KeyFolder) error {
	record, err := key.Read(ctx)
	if err != nil {
		return err
	}
	for _, claim := range record.Claims {
		if _, err := a.files.Stat(ctx, a.Folder(claim.Application).path); err == nil {
			return key.Touch(ctx)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// A submit may have used the key since it was listed.
	if touched, err := key.Touched(ctx); err != nil || time.Since(touched) < KeyLifetime {
		return err
	}
	return key.folder.Delete(ctx)
}
