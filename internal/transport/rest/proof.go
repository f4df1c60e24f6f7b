package rest

import (
	"bufio"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/transport/site"
	"github.com/bobbin/bobbin/records"
)

// These are for a listener that says nothing, and for one that never stops.
const (
	proofTimeout = 15 * time.Second
	maxAnswer    = 16 << 10
)

// credential is a secret or a token. The zero value is none.
type credential struct {
	bearer string
	// challenge names the credential to the cluster, which proves that it knows key.
	challenge wire.Challenge
	key       []byte
}

func secret(config site.Config) credential {
	return credential{bearer: config.Secret, key: []byte(config.Secret)}
}

// tokenFor takes a token for a node, or a master's token if node is empty.
func tokenFor(node records.NodeID, token records.Token) credential {
	return credential{wire.Credential(token), wire.Challenge{Identifier: token.Identifier, Node: node}, token.Password}
}

// provingClient sends a call that has a credential only on a connection whose listener has proved
// that it is the cluster which issued one of the caller's credentials.
type provingClient struct {
	// A caller with no credential has nothing to test a listener with. Its connections are kept
	// apart, so that no other call uses them.
	proved, unproved *httpapi.Client
}

// credentialKey carries a call's credential to the dialer, in the call's context.
type credentialKey struct{}

func newProvingClient(config site.Config, options httpapi.ClientOptions) provingClient {
	dial := config.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	proving := options
	options.Dial = dial
	proving.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		// "localhost" can also mean ::1, where another program could listen on the same port and
		// pass challenges on to the cluster.
		if host, port, _ := net.SplitHostPort(address); host == "localhost" {
			address = net.JoinHostPort("127.0.0.1", port)
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		if err := demandProof(ctx, conn, address, ctx.Value(credentialKey{}).(credential)); err != nil {
			conn.Close()
			return nil, err
		}
		return conn, nil
	}
	return provingClient{proved: httpapi.NewClient(proving), unproved: httpapi.NewClient(options)}
}

func (p provingClient) clientFor(as credential) *httpapi.Client {
	if as.bearer == "" {
		return p.unproved
	}
	return p.proved
}

func (p provingClient) do(ctx context.Context, as credential, call httpapi.Call) error {
	call.Token = as.bearer
	return p.clientFor(as).Do(context.WithValue(ctx, credentialKey{}, as), call)
}

func (p provingClient) stream(ctx context.Context, as credential, call httpapi.Call) (*http.Response, error) {
	call.Token = as.bearer
	return p.clientFor(as).Stream(context.WithValue(ctx, credentialKey{}, as), call)
}

func (p provingClient) close() {
	p.proved.Close()
	p.unproved.Close()
}

// demandProof challenges the listener on a new connection. A wrong answer is a refusal, and so is
// final. No answer is a fault that may pass.
func demandProof(ctx context.Context, conn net.Conn, address string, as credential) error {
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	challenge := as.challenge
	challenge.Nonce = rand.Text()
	status, body, err := exchange(conn, address, challenge)
	var answer wire.Proof
	switch err = cmp.Or(ctx.Err(), err); {
	case err != nil:
		return fmt.Errorf("the listener did not prove that it is the cluster: %w", err)
	case status == http.StatusServiceUnavailable:
		return errors.New("the listener is too busy to prove that it is the cluster")
	case json.Unmarshal(body, &answer) != nil || len(answer.Proof) == 0:
		return notTheCluster(address, "either the cluster has gone and another program has its port, "+
			"or it is an older `bobbin cluster`, which must be restarted with this version")
	case !hmac.Equal(answer.Proof, challenge.Answer(as.key).Proof):
		return notTheCluster(address, "a restarted cluster has a new secret and new tokens")
	}
	return nil
}

func notTheCluster(address, hint string) error {
	return httpapi.Errorf(http.StatusUnauthorized, httpapi.Unauthorized,
		"the listener at %s does not know this client's secret or token, so nothing was sent to it: %s", address, hint)
}

func exchange(conn net.Conn, address string, challenge wire.Challenge) (status int, body []byte, err error) {
	request, err := http.NewRequest(http.MethodGet, "http://"+address+wire.ProofRoute+"?"+challenge.Query(), nil)
	if err != nil {
		return 0, nil, err
	}
	if err := request.Write(conn); err != nil {
		return 0, nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxAnswer)), request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		body, err = io.ReadAll(response.Body)
	}
	return response.StatusCode, body, err
}
