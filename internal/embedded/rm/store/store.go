// Package store keeps a cluster's applications, and the changes made to its nodes, on disk, so
// that they outlast a restart or a crash.
package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

// lockWait is how long Open waits for the file's lock, which a cluster that is exiting may
// still hold.
const lockWait = time.Second

var (
	// ErrInUse means that another cluster has the store open.
	ErrInUse = errors.New("another cluster is using it")
	// ErrDamaged means that the file is not as the cluster wrote it.
	ErrDamaged = errors.New("is damaged")
)

// Record is all that is kept of an application. It leaves out the master's command and
// environment, which could hold secrets.
type Record struct {
	Application records.ApplicationReport `json:"application"`
	Attempts    []records.Attempt         `json:"attempts,omitempty"`
	// Priority ranks the application within its pool, highest first.
	Priority int32 `json:"priority,omitempty"`
	// Expiry is when the cluster kills the application, or zero for never.
	Expiry time.Time `json:"expiry,omitzero"`
}

// Node is what the cluster's user has done to a node.
type Node struct {
	Spec wire.NodeSpec `json:"spec"`
	// Added is set if the user added the node, and unset if the cluster started with it.
	Added    bool `json:"added,omitempty"`
	Excluded bool `json:"excluded,omitempty"`
	// Removed is set if the node was removed, or told to drain.
	Removed bool `json:"removed,omitempty"`
}

// Contents is all that a store holds: applications oldest first, and nodes by name.
type Contents struct {
	Applications []Record
	Nodes        []Node
}

// Store is one file of records, locked while open. It is not safe for concurrent use.
type Store struct {
	db *bbolt.DB
	// damage is set once bbolt has panicked. It may still hold its locks, so it is not used again.
	damage error
}

// Open opens or creates the file. It refuses, unchanged, one that is damaged or of a newer format.
func Open(path string) (*Store, error) {
	err := inspect(path)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return nil, err
	}
	db, err := openLocked(path, false)
	if err == nil {
		if err = db.Update(upgrade); err != nil {
			err = errors.Join(writeError(path, err), db.Close())
		}
	}
	if err != nil {
		if isNew && !errors.Is(err, ErrInUse) {
			_ = os.Remove(path) // If half a file stayed, the next start would take it for a damaged one.
		}
		return nil, err
	}
	return &Store{db: db}, nil
}

func openLocked(path string, readOnly bool) (*bbolt.DB, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait, ReadOnly: readOnly})
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = ErrInUse
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

// inspect checks the whole file, and cannot change it.
func inspect(path string) error {
	// The file is locked before it is read, since a running cluster could be changing it.
	db, openErr := openLocked(path, true)
	if openErr == nil {
		defer db.Close()
	} else if errors.Is(openErr, ErrInUse) {
		return openErr
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := checkPages(data); err != nil {
		return damaged(path, err)
	}
	if openErr != nil {
		return openErr
	}
	return db.View(func(tx *bbolt.Tx) (err error) {
		for problem := range tx.Check() {
			err = cmp.Or(err, problem)
		}
		if err == nil {
			err = checkFormat(tx)
		}
		if err == nil {
			_, err = read(tx)
		}
		if newer, ok := errors.AsType[newerFormat](err); ok {
			return fmt.Errorf("open %s: %w", path, newer)
		} else if err != nil {
			return damaged(path, err)
		}
		return nil
	})
}

func damaged(path string, problem error) error {
	return fmt.Errorf("%s %w (%.200s), and was left as it is: restore it from a backup, or move it away to start "+
		"without the list of earlier applications and the changes to nodes; the logs stay either way", path, ErrDamaged, problem.Error())
}

// Load returns all that the store holds.
func (s *Store) Load() (contents Contents, err error) {
	err = s.db.View(func(tx *bbolt.Tx) (err error) {
		contents, err = read(tx)
		return err
	})
	return contents, err
}

func read(tx *bbolt.Tx) (Contents, error) {
	applications, applicationsErr := readBucket[Record](tx, applicationBucket)
	nodes, nodesErr := readBucket[Node](tx, nodeBucket)
	slices.SortFunc(applications, func(a, b Record) int { return a.Application.ID.Compare(b.Application.ID) })
	return Contents{applications, nodes}, cmp.Or(applicationsErr, nodesErr)
}

func readBucket[T any](tx *bbolt.Tx, bucket string) ([]T, error) {
	var all []T
	for key, value := range entries(tx, bucket) {
		var record T
		if err := json.Unmarshal(value, &record); err != nil {
			return nil, fmt.Errorf("the record of %.100q cannot be read: %w", key, err)
		}
		all = append(all, record)
	}
	return all, nil
}

// Update saves and then removes applications, all or none, and returns once that is on disk.
func (s *Store) Update(save []Record, remove []records.ApplicationID) error {
	var changes []change
	for _, record := range save {
		changes = append(changes, change{applicationBucket, record.Application.ID.String(), record})
	}
	for _, id := range remove {
		changes = append(changes, change{applicationBucket, id.String(), nil})
	}
	return s.write(changes...)
}

// SaveNode replaces a node's record, and returns once that is on disk.
func (s *Store) SaveNode(node Node) error { return s.write(change{nodeBucket, node.Spec.Name, node}) }

// ForgetNode removes a node's record.
func (s *Store) ForgetNode(name string) error { return s.write(change{nodeBucket, name, nil}) }

func (s *Store) write(changes ...change) (err error) {
	if s.damage != nil {
		return s.damage
	}
	// bbolt maps the file into memory, so one that is cut short while it is open causes a fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if problem := recover(); problem != nil {
			s.damage = damaged(s.db.Path(), fmt.Errorf("something changed it while the cluster ran, which must now be stopped: %v", problem))
			err = s.damage
		}
	}()
	return writeError(s.db.Path(), s.db.Update(func(tx *bbolt.Tx) error { return apply(tx, changes) }))
}

// writeError names the file, unless the error does already.
func writeError(path string, err error) error {
	if _, named := errors.AsType[*fs.PathError](err); named || err == nil {
		return err
	}
	return fmt.Errorf("write %s: %w", path, err)
}

// Close unlocks the file.
func (s *Store) Close() error {
	if s.damage != nil {
		return s.damage
	}
	return s.db.Close()
}
