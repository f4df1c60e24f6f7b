// Package store keeps a cluster's applications on disk, so that they outlast
// a restart or a crash.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/bobbin/bobbin/records"
)

// version is the format that this code writes, and the newest that it reads.
const version = 1

// lockWait is how long Open waits for the file's lock, which a cluster that is exiting may
// still hold.
const lockWait = time.Second

var (
	metaBucket        = []byte("meta")
	versionKey        = []byte("version")
	applicationBucket = []byte("applications")
)

// ErrInUse means that another cluster has the store open.
var ErrInUse = errors.New("another cluster is using it")

// Record is all that is kept of an application. It leaves out the master's command and
// environment, which could hold secrets.
type Record struct {
	Application records.Application `json:"application"`
	Attempts    []records.Attempt   `json:"attempts,omitempty"`
}

// Store is one file of records, locked while open.
type Store struct {
	db *bbolt.DB
}

// Open opens or creates the file. It refuses, unchanged, one of a newer format.
func Open(path string) (*Store, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait})
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = ErrInUse
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	if err := db.Update(prepare); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return &Store{db: db}, nil
}

func prepare(tx *bbolt.Tx) error {
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return err
	}
	if text := meta.Get(versionKey); text != nil {
		found, err := strconv.Atoi(string(text))
		if err != nil {
			return fmt.Errorf("its format number is damaged: %w", err)
		}
		if found > version {
			return fmt.Errorf("a newer Bobbin wrote it in format %d, and this one reads up to %d: upgrade, or use another folder", found, version)
		}
	}
	if _, err := tx.CreateBucketIfNotExists(applicationBucket); err != nil {
		return err
	}
	return meta.Put(versionKey, []byte(strconv.Itoa(version)))
}

// Load returns every record, oldest first.
func (s *Store) Load() ([]Record, error) {
	var all []Record
	err := s.db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(applicationBucket).ForEach(func(key, value []byte) error {
			var record Record
			if err := json.Unmarshal(value, &record); err != nil {
				return fmt.Errorf("%s: the record of %s is damaged: %w", s.db.Path(), key, err)
			}
			all = append(all, record)
			return nil
		})
	})
	slices.SortFunc(all, func(a, b Record) int { return a.Application.ID.Compare(b.Application.ID) })
	return all, err
}

// Update saves and then removes records, all or none, and returns once that is on disk.
func (s *Store) Update(save []Record, remove []records.ApplicationID) error {
	return s.db.Update(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(applicationBucket)
		for _, record := range save {
			value, err := json.Marshal(record)
			if err != nil {
				return err
			}
			if err := bucket.Put([]byte(record.Application.ID.String()), value); err != nil {
				return err
			}
		}
		for _, id := range remove {
			if err := bucket.Delete([]byte(id.String())); err != nil {
				return err
			}
		}
		return nil
	})
}

// Close unlocks the file.
func (s *Store) Close() error { return s.db.Close() }
