package filesystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/hdfs"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// remoteFS is HDFS. It adds to the client the user's login, and how long to wait.
type remoteFS struct {
	*hdfs.Client
	options   Options
	user      *login.Login
	authority string
	addresses []string
}

func newHDFS(options Options, authority string) (*remoteFS, error) {
	if authority == "" {
		return nil, errors.New("an hdfs:// URL needs a name node, since fs.defaultFS is not on HDFS")
	}
	addresses, err := options.Login.Conf.NameNodes(authority)
	if err != nil {
		return nil, err
	}
	r := &remoteFS{options: options, user: login.New(options.Login), authority: authority, addresses: addresses}
	r.Client = hdfs.New(hdfs.Options{
		Conf: options.Login.Conf, NameNodes: addresses, Dial: options.Login.Dial,
		Server:          r.server("HDFS at "+strings.Join(addresses, " or "), hdfs.IsPassing, r.isOutage),
		ConnectNameNode: r.connectNameNode, ConnectDataNode: r.connectDataNode, DecryptKey: r.decryptKey,
	})
	return r, nil
}

func (r *remoteFS) server(name string, isPassing func(error) bool, isOutage func(context.Context, error) bool) *retry.Server {
	return &retry.Server{
		Name:      name,
		Policy:    retry.Policy{First: 20 * time.Millisecond, Longest: time.Second, For: cmp.Or(r.options.RetryFor, -1), While: isPassing},
		OutageFor: r.options.Login.RetryOutageFor, IsOutage: isOutage, Logger: r.options.Login.Logger,
	}
}

// isOutage reports whether an HDFS that has never answered is worth waiting for. It is if a name
// node has given a reason, or if it is the cluster's own, whose address is then no slip of the user's.
func (r *remoteFS) isOutage(_ context.Context, err error) bool {
	if _, gaveReason := errors.AsType[*ipc.RemoteError](err); gaveReason {
		return true
	}
	return r.options.Login.Conf.NamesHDFS(r.authority)
}

func (r *remoteFS) URL(name string) string {
	return (&url.URL{Scheme: "hdfs", Host: r.authority, Path: name}).String()
}

func (r *remoteFS) Open(ctx context.Context, name string) (Reader, error) {
	file, err := r.Client.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (r *remoteFS) Create(ctx context.Context, name string, mode fs.FileMode) (Writer, error) {
	file, err := r.Client.Create(ctx, name, mode)
	if err != nil {
		return nil, withZoneAdvice(err)
	}
	return file, nil
}

// withZoneAdvice says what to do about a zone that cannot be used. A refused login is not the zone's fault.
func withZoneAdvice(err error) error {
	if !errors.Is(err, hdfs.ErrEncrypted) || errors.Is(err, records.ErrDenied) {
		return err
	}
	return fmt.Errorf("%w; have the site mend that, or choose another folder (if this is the staging folder, set BOBBIN_STAGING to a folder outside the zone)", err)
}
