package site

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const announcementVersion = 1

// lockWait is how long a cluster waits for its lock, which commands take for an instant to test it.
const lockWait = 5 * time.Second

// announcement is the file by which a `bobbin cluster` tells its user's
// commands where it listens and what its secret is.
type announcement struct {
	Version int    `json:"version"`
	Address string `json:"address"`
	Secret  string `json:"secret"`
	// Locked says that the cluster holds a lock for as long as it lives. The first release's did not.
	Locked bool `json:"locked,omitempty"`
}

// lockOf returns the lock that goes with an announcement.
func lockOf(file string, options ...flock.Option) *flock.Flock {
	return flock.New(file+".lock", options...)
}

// Announce records a cluster that listens at host:port, in a file that only the user can read. The
// cluster calls withdraw as it ends. If it is killed first, the file stays, but its lock is free.
func Announce(address, secret string) (file string, withdraw func(), err error) {
	if file, err = announcementFile(address); err != nil {
		return "", nil, err
	}
	data, err := json.Marshal(announcement{Version: announcementVersion, Address: address, Secret: secret, Locked: true})
	if err != nil {
		return "", nil, err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return "", nil, err
	}
	lock := lockOf(file)
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, time.Millisecond); ctx.Err() != nil && err != nil {
		return "", nil, fmt.Errorf("another cluster with this address holds %s; --listen picks another", lock.Path())
	} else if err != nil {
		return "", nil, err
	}
	withdraw = func() {
		os.Remove(file)
		lock.Close()
		os.Remove(lock.Path())
	}
	// The file is written under another name and then renamed, so that no command reads half of it.
	if err = os.WriteFile(file+".new", append(data, '\n'), 0o600); err == nil {
		err = os.Rename(file+".new", file)
	}
	if err != nil {
		withdraw()
		return "", nil, err
	}
	return file, withdraw, nil
}

// wasKilled reports whether the cluster that wrote an announcement is known to have gone.
func wasKilled(file string, found announcement) bool {
	if !found.Locked {
		return false
	}
	lock := lockOf(file, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, _ := lock.TryRLock() // If this fails, the transport will still find out who is listening.
	return free
}

func registryFolder() (string, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("find the folder for clusters' secrets: %w", err)
	}
	return filepath.Join(config, "bobbin", "clusters"), nil
}

func announcementFile(address string) (string, error) {
	folder, err := registryFolder()
	if host, port, splitErr := net.SplitHostPort(address); splitErr == nil {
		if host == "localhost" {
			host = "127.0.0.1"
		}
		address = host + "_" + port
	}
	return filepath.Join(folder, url.QueryEscape(address)+".json"), err
}

func readAnnouncement(file string) (announcement, error) {
	var found announcement
	data, err := os.ReadFile(file)
	if err != nil {
		return found, err
	}
	if err := json.Unmarshal(data, &found); err != nil {
		return found, fmt.Errorf("%s is damaged; remove it and restart its cluster: %w", file, err)
	}
	if found.Version > announcementVersion {
		return found, fmt.Errorf("%s was written by a newer Bobbin (format %d)", file, found.Version)
	}
	return found, nil
}

// secretFor returns the secret that the cluster at an address has announced. It is no error to find
// none: the cluster may need none, or be another user's, and its server will then say what it
// needs. A killed cluster's secret is returned too, because a client that has a secret talks only
// to a listener that knows it.
func secretFor(address string) (string, error) {
	file, err := announcementFile(address)
	if err != nil {
		return "", nil //nolint:nilerr // with no config folder there is no secret to find
	}
	found, err := readAnnouncement(file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return found.Secret, err
}

// resolveRunning picks the user's one running cluster. A killed cluster leaves its announcement
// behind, and another program may have taken its port.
func resolveRunning(c Config) (Config, error) {
	folder, err := registryFolder()
	if err != nil {
		return c, ErrNoCluster
	}
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, err
	}
	var running []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		file := filepath.Join(folder, entry.Name())
		found, err := readAnnouncement(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue // Its cluster has just ended.
		} else if err != nil {
			return c, err
		}
		if !wasKilled(file, found) && c.answers(found.Address) {
			c.Cluster, c.Secret = "http://"+found.Address, found.Secret
			running = append(running, c.Cluster)
		}
	}
	switch len(running) {
	case 0:
		return c, ErrNoCluster
	case 1:
		return c, nil
	}
	return c, fmt.Errorf("several clusters are running (%s): pick one with --cluster or BOBBIN_CLUSTER", strings.Join(running, ", "))
}

func (c Config) answers(address string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	conn, err := c.Dial(ctx, "tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
