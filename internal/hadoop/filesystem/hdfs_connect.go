package filesystem

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/records"
)

const nameNodeProtocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol"

// connect makes a client of the HDFS library over connections that we have logged in ourselves. The
// library's own login lacks privacy, proxy users and a working token exchange. The session's
// connections end with ctx, and the caller holds it.
func (p *sessions) connect(ctx context.Context, addresses []string) (*session, error) {
	token, err := p.token()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", records.ErrDenied, err)
	}
	s, user := &session{owner: p, line: newLine(ctx), holders: 1}, login.New(p.options.Login)
	var refusal atomic.Pointer[error] // the library would flatten it to text
	options := hdfs.ClientOptionsFromConf(hadoopconf.HadoopConf(p.options.Login.Conf))
	options.Addresses, options.KerberosClient, options.User = addresses, nil, "never sent"
	options.NamenodeReadTimeout, options.NamenodeWriteTimeout = ioTimeout, ioTimeout
	options.DatanodeDialFunc = p.options.Login.Dial
	options.NamenodeDialFunc = func(_ context.Context, _, address string) (net.Conn, error) {
		life := s.line.open(address)
		ctx, cancel := context.WithTimeout(life, ioTimeout)
		defer cancel()
		conn, err := user.Connect(ctx, login.Service{
			Address: address, Protocol: nameNodeProtocol, PrincipalKey: "dfs.namenode.kerberos.principal", Token: token,
		})
		if isRefusal(err) {
			refusal.Store(&err)
		}
		if err != nil {
			return nil, err
		}
		context.AfterFunc(life, func() { conn.Close() })
		return &loggedIn{Conn: conn}, nil
	}
	if s.client, err = hdfs.NewClient(options); err == nil {
		// The defaults are fetched before the client is shared, because the library caches them
		// without a lock.
		if s.defaults, err = s.client.ServerDefaults(); err == nil {
			return s, nil
		}
		s.client.Close()
	}
	s.line.close()
	if refused := refusal.Load(); refused != nil {
		err = fmt.Errorf("%w by HDFS at %s: %w", records.ErrDenied, p.authority, *refused)
	}
	return nil, err
}

// isRefusal tells a failed login from a name node that is down, on standby or starting, and from
// a KDC that is away.
func isRefusal(err error) bool {
	if remote, ok := errors.AsType[*ipc.RemoteError](err); ok {
		return remote.Name() != "StandbyException" && remote.Name() != "RetriableException"
	}
	return errors.Is(err, ipc.ErrLogin) && !errors.Is(err, kerberos.ErrNoKDC)
}

// loggedIn is a connection on which the handshake is already done. The HDFS library begins every
// connection with a handshake of its own, in two writes, so those two are dropped.
type loggedIn struct {
	net.Conn
	dropped int
}

func (c *loggedIn) Write(data []byte) (int, error) {
	if c.dropped < 2 {
		c.dropped++
		return len(data), nil
	}
	return c.Conn.Write(data)
}
