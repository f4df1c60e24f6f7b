package staging

import (
	"context"
	"errors"
	"io"
	"path"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/transport/site"
)

// Locate returns the address that Hadoop's own tools would give a path: on the default filesystem,
// and in the user's home there if it is relative. It returns the path itself if that has a scheme, or
// if the default filesystem is this machine's.
func Locate(cfg site.Config, name string) (string, error) {
	hadoop := conf.Conf(cfg.HadoopConf)
	if urlScheme().MatchString(name) || filesystem.DefaultIsLocal(hadoop) {
		return name, nil
	}
	if !path.IsAbs(name) {
		user, err := login.New(cfg.Login()).User()
		if err != nil {
			return "", err
		}
		home, err := filesystem.Home(hadoop, "/", user)
		return home + "/" + path.Clean(name), err
	}
	url, err := filesystem.NodeURL(hadoop, name)
	return filesystem.Address(url), err
}

// OpenFile reads the file at an address, as the site's user.
func OpenFile(ctx context.Context, cfg site.Config, address string) (io.ReadCloser, error) {
	files, name, err := filesystem.Open(filesystemOptions(cfg), address)
	if err != nil {
		return nil, err
	}
	file, err := files.Open(ctx, name)
	if err != nil {
		return nil, errors.Join(err, files.Close())
	}
	return openFile{file, files}, nil
}

// openFile closes its filesystem when it is closed.
type openFile struct {
	filesystem.Reader
	files filesystem.FS
}

func (f openFile) Close() error { return errors.Join(f.Reader.Close(), f.files.Close()) }
