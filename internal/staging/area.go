// Package staging copies an application's program and files to a filesystem that the cluster's
// nodes can read, because nodes fetch a container's files by URL. Each user has a root folder,
// which holds one private folder for each application, and a cache of programs named by a hash of
// their content.
//
//	ROOT/applications/ID/application.json   the Manifest
//	ROOT/applications/ID/file-N-NAME        shipped files
//	ROOT/applications/ID/program            the program, on a cluster that has no use for the cache
//	ROOT/applications/ID/...                whatever the master keeps there
//	ROOT/programs/HASH/program              a cached program
package staging

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// RootKey is the Hadoop property with which a site moves the root. It may use ${user.name}.
const RootKey = "bobbin.staging"

// RootVariable is the environment variable with which a user moves the root on YARN.
const RootVariable = "BOBBIN_STAGING"

// Cluster is what staging asks of a resource manager.
type Cluster interface {
	Info(ctx context.Context) (records.ClusterInfo, error)
	Application(ctx context.Context, id records.ApplicationID) (records.Application, error)
}

// Area is one user's staging root on one cluster.
type Area struct {
	cfg     site.Config
	cluster Cluster
	files   filesystem.FS
	root    string
}

// Open finds the user's staging root. The configuration must be resolved.
func Open(ctx context.Context, cfg site.Config, cluster Cluster) (*Area, error) {
	location, err := rootURL(ctx, cfg, cluster)
	if err != nil {
		return nil, fmt.Errorf("finding the staging folder: %w", err)
	}
	files, root, err := filesystem.Open(filesystemOptions(cfg), location)
	if err != nil {
		return nil, fmt.Errorf("opening the staging folder (%s names another): %w", RootVariable, err)
	}
	return &Area{cfg: cfg, cluster: cluster, files: files, root: root}, nil
}

func filesystemOptions(cfg site.Config) filesystem.Options {
	return filesystem.Options{Login: cfg.Login(), RetryFor: cfg.RetryFor}
}

func rootURL(ctx context.Context, cfg site.Config, cluster Cluster) (string, error) {
	if cfg.Staging != "" {
		return cfg.Staging, nil
	}
	if cfg.Capabilities().ProvidesStaging {
		info, err := cluster.Info(ctx)
		if err == nil && info.Staging == "" {
			err = errors.New("the cluster provides none")
		}
		return info.Staging, err
	}
	hadoop := conf.Conf(cfg.HadoopConf)
	for _, named := range []string{os.Getenv(RootVariable), hadoop.Get(RootKey, "")} {
		if named != "" {
			return named, nil
		}
	}
	if base, err := filesystem.Resolve(hadoop, "/"); err == nil && base.Scheme == "file" {
		home, err := os.UserHomeDir()
		return filesystem.LocalURL(filepath.Join(home, ".bobbin")), err
	}
	user, err := login.New(cfg.Login()).User()
	return path.Join(hadoop.Get("dfs.user.home.dir.prefix", "/user"), user, ".bobbin"), err
}

// Close drops the connection that the area and its folders share.
func (a *Area) Close() error { return a.files.Close() }

// Folder returns an application's folder, whether or not it exists.
func (a *Area) Folder(id records.ApplicationID) *Folder {
	return &Folder{files: a.files, path: path.Join(a.applications(), id.String())}
}

func (a *Area) applications() string { return path.Join(a.root, "applications") }

func (a *Area) programs() string { return path.Join(a.root, "programs") }
