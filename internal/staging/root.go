package staging

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/transport/site"
)

// RootKey is the Hadoop property with which a site moves the root. It may use ${user.name}.
const RootKey = "bobbin.staging"

// RootVariable is the environment variable with which a user moves the root on YARN.
const RootVariable = "BOBBIN_STAGING"

// rootName is what the root is called in a home folder.
const rootName = ".bobbin"

// Root is where a user's staging folders are.
type Root struct {
	// Address is written as --staging takes it.
	Address string
	// Reason says why it is there, in words that can follow the address and a comma.
	Reason string
}

func chooseRoot(ctx context.Context, cfg site.Config, cluster Cluster) (Root, error) {
	if cfg.Staging != "" {
		return Root{cfg.Staging, "named by --staging"}, nil
	}
	if cfg.Capabilities().ProvidesStaging {
		info, err := cluster.Info(ctx)
		if err == nil && info.Staging == "" {
			err = errors.New("the cluster provides none")
		}
		return Root{filesystem.Address(info.Staging), "provided by the cluster"}, err
	}
	hadoop := conf.Conf(cfg.HadoopConf)
	for _, named := range []Root{{os.Getenv(RootVariable), "named by " + RootVariable}, {hadoop.Get(RootKey, ""), "named by " + RootKey}} {
		if named.Address != "" {
			return named, nil
		}
	}
	if filesystem.DefaultIsLocal(hadoop) {
		home, err := os.UserHomeDir()
		return Root{filesystem.Address(filesystem.LocalURL(filepath.Join(home, rootName))), "in your home, since the default filesystem is local"}, err
	}
	user, err := login.New(cfg.Login()).User()
	if err != nil {
		return Root{}, err
	}
	root, err := rootInHome(hadoop, user)
	if err != nil {
		return Root{}, fmt.Errorf("%w; %s", err, howToMoveRoot(cfg))
	}
	return root, nil
}

// rootInHome prefers the default filesystem. An object store will not do, but such a cluster
// usually has HDFS as well.
func rootInHome(hadoop conf.Conf, user string) (Root, error) {
	home, err := filesystem.Home(hadoop, "/", user)
	if err != nil {
		return Root{}, err
	}
	target, err := filesystem.Resolve(hadoop, home+"/"+rootName)
	if err != nil || filesystem.CanOpen(target) {
		return Root{home + "/" + rootName, "in your home on the default filesystem"}, err
	}
	why := fmt.Sprintf("Bobbin cannot write to %s", filesystem.Address(target.String()))
	authority, err := hadoop.OwnHDFS()
	if err != nil {
		return Root{}, fmt.Errorf("%s (%w), and %w", why, filesystem.ErrScheme, err)
	}
	home, err = filesystem.Home(hadoop, "hdfs://"+authority, user)
	return Root{home + "/" + rootName, "in your home on the cluster's HDFS, since " + why}, err
}

func howToMoveRoot(cfg site.Config) string {
	if cfg.Capabilities().ProvidesStaging {
		return "give --staging a file:// folder, or leave it out"
	}
	authority, err := conf.Conf(cfg.HadoopConf).OwnHDFS()
	if err != nil {
		authority = "NAMENODE:8020"
	}
	return fmt.Sprintf("set --staging, %s or the Hadoop property %s to a folder of yours such as hdfs://%s/user/NAME/%s, "+
		"or to a file:// folder that every node mounts", RootVariable, RootKey, authority, rootName)
}
