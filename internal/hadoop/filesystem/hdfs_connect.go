package filesystem

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/records"
)

func (r *remoteFS) connectNameNode(ctx context.Context, address, protocol string) (conn net.Conn, err error) {
	token, err := r.nameNodeToken(ctx)
	if err == nil {
		conn, err = r.user.Connect(ctx, login.Service{Address: address, Protocol: protocol, PrincipalKey: login.NameNodePrincipalKey, Token: token})
	}
	if isRefusal(err) {
		return nil, fmt.Errorf("%w by HDFS at %s: %w", records.ErrDenied, r.authority, err)
	}
	return conn, err
}

func (r *remoteFS) connectDataNode(ctx context.Context, address, protocol string, token *tokens.Token) (net.Conn, error) {
	return r.user.Connect(ctx, login.Service{Address: address, Protocol: protocol, PrincipalKey: "dfs.datanode.kerberos.principal", Token: token})
}

// isRefusal tells a failed login from a name node that is down, on standby or starting, and from
// a KDC that is away.
func isRefusal(err error) bool {
	if remote, ok := errors.AsType[*ipc.RemoteError](err); ok {
		return remote.Name() != "StandbyException" && remote.Name() != "RetriableException"
	}
	return errors.Is(err, ipc.ErrLogin) && !errors.Is(err, kerberos.ErrNoKDC)
}
