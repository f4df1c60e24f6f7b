package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

const (
	// addressPrefix, then the attempt, names the file in which a master leaves its address.
	addressPrefix  = "address-"
	addressVersion = 1

	// containerPatience outlasts the ten minutes that YARN takes to notice a
	// master whose node has gone.
	containerPatience = 15 * time.Minute
)

var (
	// ErrEnded means that the application has ended, and has no master to call.
	ErrEnded = errors.New("has ended")
	// ErrNoMaster means that no master answers at present, and that a later attempt may.
	ErrNoMaster = errors.New("the master is unavailable")
	// ErrNoAPI means that the application's master is not the spec-driven one.
	ErrNoAPI = errors.New("its master has no control API")
	// ErrOwnMaster is ErrNoAPI for an application that the user submitted with a master of their own.
	ErrOwnMaster = fmt.Errorf("was not started from a spec, so %w", ErrNoAPI)
)

// Cluster is what it takes to follow an application. An rmclient.Client is one.
type Cluster interface {
	Application(ctx context.Context, id records.ApplicationID) (records.ApplicationReport, error)
	AwaitChange(ctx context.Context, known records.ApplicationReport) (records.ApplicationReport, error)
}

// ForApplication returns a client for an application of the user whose staging
// area is given. Its calls wait for as long as the application waits for a master.
func ForApplication(cluster Cluster, area *staging.Area, id records.ApplicationID, options Options) *Client {
	return NewClient(func(ctx context.Context) (Endpoint, error) {
		manifest, unreadable := area.Folder(id).Manifest(ctx)
		report, err := cluster.Application(ctx, id)
		for ; err == nil; report, err = cluster.AwaitChange(ctx, report) {
			switch {
			// A master removes the folder after it has reported its result, and the application's
			// state becomes final only later.
			case report.State.Ended() || report.FinalStatus != records.Undefined && errors.Is(unreadable, fs.ErrNotExist):
				return Endpoint{}, fmt.Errorf("%s %w (%s)", id, ErrEnded, strings.ToLower(string(report.FinalStatus)))
			case errors.Is(unreadable, fs.ErrNotExist):
				return Endpoint{}, fmt.Errorf("%s was submitted by another user (it is %s's), by another program or with another --staging, so to you %w", id, report.User, ErrNoAPI)
			case unreadable != nil:
				return Endpoint{}, fmt.Errorf("reading the secret of %s: %w", id, unreadable)
			case manifest.Files[api.SpecFile].URL == "":
				return Endpoint{}, fmt.Errorf("%s %w", id, ErrOwnMaster)
			case report.State != records.ApplicationRunning || report.Port <= 0:
			case manifest.Files[api.SkeinKeyFile].URL != "": // The report has the port for Skein's protocol.
				address, err := publishedIn(ctx, area.Folder(id), id)
				return endpointOf(manifest, address), err
			default:
				return endpointOf(manifest, net.JoinHostPort(report.Host, strconv.Itoa(report.Port))), nil
			}
		}
		return Endpoint{}, err
	}, options)
}

// Current returns a client for the application in whose container this process
// runs, or staging.ErrNotShipped.
func Current() (*Client, error) {
	manifest, err := staging.Current()
	if err != nil {
		return nil, err
	}
	// Only the master's own container has the owner's secret, and the list of shipped files.
	if manifest.Secret == "" {
		credential, err := os.ReadFile(filepath.Join(os.Getenv(records.SecretsVariable), api.CredentialFile))
		if err != nil {
			return nil, fmt.Errorf("reading this container's credential from $%s: %w", records.SecretsVariable, err)
		}
		manifest.Secret = string(credential)
	} else if manifest.Files[api.SpecFile].URL == "" {
		return nil, fmt.Errorf("%s %w", manifest.Application, ErrOwnMaster)
	}
	return ForContainer(manifest, os.Getenv(api.AddressVariable), Options{Patience: containerPatience}), nil
}

// ForContainer returns a client that tries the given address first, unless it
// is empty, and then whichever the latest attempt has published. Containers
// cannot ask the resource manager, since they hold no credential for it.
func ForContainer(manifest *staging.Manifest, address string, options Options) *Client {
	var tried atomic.Bool
	return NewClient(func(ctx context.Context) (Endpoint, error) {
		if address != "" && !tried.Swap(true) {
			return endpointOf(manifest, address), nil
		}
		latest, err := published(ctx, manifest)
		return endpointOf(manifest, latest), err
	}, options)
}

func endpointOf(manifest *staging.Manifest, address string) Endpoint {
	return Endpoint{Address: address, Secret: manifest.Secret, Certificate: []byte(manifest.Certificate)}
}

type addressFile struct {
	Version int    `json:"version"`
	Address string `json:"address"`
}

// Publish leaves an attempt's address for containers to find. Each attempt has
// a file of its own, so a master that has been replaced cannot hide its successor.
func Publish(ctx context.Context, folder *staging.Folder, attempt int, address string) error {
	data, err := json.Marshal(addressFile{addressVersion, address})
	if err != nil {
		return err
	}
	own := fmt.Sprintf("%s%010d.json", addressPrefix, attempt)
	if err := folder.WriteFile(ctx, own, data); err != nil || attempt == 1 {
		return err
	}
	// With an attempt_window there is no end to the attempts. A file that stays does no harm, and goes with the next.
	files, _ := folder.List(ctx)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), addressPrefix) && file.Name() < own {
			_ = folder.Remove(ctx, file.Name())
		}
	}
	return nil
}

func published(ctx context.Context, manifest *staging.Manifest) (string, error) {
	folder, err := manifest.OpenFolder()
	if err != nil {
		return "", err
	}
	defer folder.Close()
	return publishedIn(ctx, folder, manifest.Application)
}

func publishedIn(ctx context.Context, folder *staging.Folder, id records.ApplicationID) (string, error) {
	files, err := folder.List(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s %w", id, ErrEnded)
	} else if err != nil {
		return "", records.Refusal(ErrNoMaster, "looking for the master: %v", err)
	}
	for _, file := range slices.Backward(files) {
		if !strings.HasPrefix(file.Name(), addressPrefix) {
			continue
		}
		data, err := folder.ReadFile(ctx, file.Name())
		if err != nil {
			return "", records.Refusal(ErrNoMaster, "looking for the master: %v", err)
		}
		var content addressFile
		if err := json.Unmarshal(data, &content); err != nil {
			return "", fmt.Errorf("%s is damaged: %w", file.Name(), err)
		}
		if content.Version != addressVersion {
			return "", fmt.Errorf("%s has version %d, and this bobbin reads version %d", file.Name(), content.Version, addressVersion)
		}
		return content.Address, nil
	}
	return "", records.Refusal(ErrNoMaster, "no master of %s has published its address", id)
}
