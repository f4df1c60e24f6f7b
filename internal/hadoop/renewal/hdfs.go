package renewal

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/filesystem"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/login"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// HDFS returns the issuer that asks real name nodes, logged in with the master's keytab. Each call
// makes one try, since the Keeper does the waiting.
func HDFS(options login.Options) Issuer {
	options.RenewsOwnTokens, options.RetryOutageFor = true, 0
	return nameNodes{options}
}

type nameNodes struct{ options login.Options }

func (n nameNodes) Fetch(ctx context.Context, authority string) ([]tokens.Token, error) {
	return filesystem.DelegationTokens(ctx, filesystem.Options{Login: n.options}, authority)
}

func (n nameNodes) Renew(ctx context.Context, authority string, token tokens.Token) (time.Time, error) {
	addresses, err := n.options.Conf.NameNodes(authority)
	if err != nil {
		return time.Time{}, err
	}
	request := &pb.RenewDelegationTokenRequest{Token: &pb.Token{
		Identifier: token.Identifier, Password: token.Password, Kind: &token.Kind, Service: &token.Service,
	}}
	user := login.New(n.options)
	unanswered := func(err error) bool { return err != nil && !errors.Is(err, records.ErrNotFound) }
	_, lapses, err := retry.FirstAnswer(ctx, len(addresses), 0, unanswered, func(ctx context.Context, i int) (time.Time, error) {
		return renewAt(ctx, user, addresses[i], request)
	})
	return lapses, err
}

func renewAt(ctx context.Context, user *login.Login, address string, request *pb.RenewDelegationTokenRequest) (time.Time, error) {
	service := login.Service{Address: address, Protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol", PrincipalKey: login.NameNodePrincipalKey}
	client := ipc.NewClient(service.Protocol, func(ctx context.Context) (net.Conn, error) { return user.Connect(ctx, service) })
	defer client.Close()
	var response pb.RenewDelegationTokenResponse
	err := client.Call(ctx, "renewDelegationToken", request, &response)
	if refusal, is := errors.AsType[*ipc.RemoteError](err); is && refusal.Name() == "InvalidToken" {
		err = records.Refusal(records.ErrNotFound, "%s", refusal.Message)
	} else if err != nil {
		err = fmt.Errorf("%s: %w", address, err)
	}
	return time.UnixMilli(int64(response.GetNewExpiryTime())), err
}
