package ipc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/sasl"
)

// Method is a way to log in.
type Method string

// Hadoop's methods.
const (
	Simple   Method = "SIMPLE"
	Token    Method = "TOKEN"
	Kerberos Method = "KERBEROS"
)

// ErrLogin is a login that our side could not make, or would not trust. A server's refusal is a
// RemoteError.
var ErrLogin = errors.New("cannot log in")

// Offer is how a server names itself for a method.
type Offer struct {
	Mechanism string
	Protocol  string
	Server    string
}

// Identity says who is calling, and how to prove it.
type Identity struct {
	Method Method
	// User is who the calls act as. Leave it empty with a token, which names its own.
	User string
	// RealUser is who logs in, if that is a proxy for User.
	RealUser string
	// Start begins the exchange for any method but Simple.
	Start func(Offer) (sasl.Mechanism, error)
	// AllowSimple accepts a server that asks for no proof, and so gives none.
	AllowSimple bool
}

// Handshake logs in on conn for calls of a protocol. The result carries plain frames, whatever
// protection was agreed. On failure, conn is closed.
func Handshake(ctx context.Context, conn net.Conn, protocol string, identity Identity) (net.Conn, error) {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	ready, err := handshake(conn, protocol, identity)
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return ready, nil
}

// noClient is the client id of frames that belong to no call. The field is required.
var noClient = []byte{}

func handshake(conn net.Conn, protocol string, identity Identity) (net.Conn, error) {
	const version, serviceClass, withSASL = 9, 0, 256 + saslCall
	preamble := []byte{'h', 'r', 'p', 'c', version, serviceClass, 0}
	if identity.Method != Simple {
		preamble[6] = withSASL
	}
	if _, err := conn.Write(preamble); err != nil {
		return nil, err
	}
	if identity.Method != Simple {
		layer, err := authenticate(conn, identity)
		if err != nil {
			return nil, err
		}
		if layer != nil {
			conn = &wrappedConn{Conn: conn, layer: layer}
		}
	}
	greeting := &pb.IpcConnectionContext{Protocol: &protocol}
	if identity.User != "" {
		greeting.UserInfo = &pb.UserInformation{EffectiveUser: &identity.User}
		if identity.RealUser != "" {
			greeting.UserInfo.RealUser = &identity.RealUser
		}
	}
	frame, err := encodeFrame(requestHeader(contextCall, noClient), greeting)
	if err == nil {
		_, err = conn.Write(frame)
	}
	return conn, err
}

func authenticate(conn io.ReadWriter, identity Identity) (sasl.Layer, error) {
	offers, err := exchange(conn, &pb.RpcSasl{State: pb.RpcSasl_NEGOTIATE.Enum()})
	if err != nil {
		return nil, err
	}
	offer := findOffer(offers, identity.Method)
	if offer == nil {
		return nil, fallBack(conn, offers, identity)
	}
	mechanism, err := identity.Start(Offer{Mechanism: offer.GetMechanism(), Protocol: offer.GetProtocol(), Server: offer.GetServerId()})
	if err != nil {
		return nil, loginError(err)
	}
	// The server expects its offer back unchanged, but without the challenge.
	challenge := offer.Challenge
	offer.Challenge = nil
	next := &pb.RpcSasl{State: pb.RpcSasl_INITIATE.Enum(), Auths: []*pb.RpcSasl_SaslAuth{offer}}
	const maxRounds = 8 // Kerberos, the longest, takes three
	for range maxRounds {
		response, err := mechanism.Step(challenge)
		if err != nil {
			return nil, loginError(err)
		}
		next.Token = append([]byte{}, response...) // an empty token must still be present
		answer, err := exchange(conn, next)
		if err != nil {
			return nil, err
		}
		if answer.GetState() == pb.RpcSasl_SUCCESS {
			layer, err := finish(mechanism, answer.Token)
			return layer, loginError(err)
		}
		challenge, next = answer.Token, &pb.RpcSasl{State: pb.RpcSasl_RESPONSE.Enum()}
	}
	return nil, fmt.Errorf("%w: the login does not end", ErrProtocol)
}

func finish(mechanism sasl.Mechanism, lastChallenge []byte) (sasl.Layer, error) {
	if len(lastChallenge) > 0 {
		if _, err := mechanism.Step(lastChallenge); err != nil {
			return nil, err
		}
	}
	return mechanism.Finish()
}

func loginError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrLogin, err)
}

func findOffer(offers *pb.RpcSasl, method Method) *pb.RpcSasl_SaslAuth {
	for _, offer := range offers.Auths {
		if Method(offer.GetMethod()) == method {
			return offer
		}
	}
	return nil
}

// fallBack deals with a server that does not offer our login method. A server with security off
// either reports success at once, or offers Simple and sends no reply when that is picked.
func fallBack(conn io.Writer, offers *pb.RpcSasl, identity Identity) error {
	simple := findOffer(offers, Simple)
	switch {
	case simple == nil && offers.GetState() != pb.RpcSasl_SUCCESS:
		return fmt.Errorf("%w: the server does not accept %s logins", ErrLogin, identity.Method)
	case !identity.AllowSimple:
		return fmt.Errorf("%w: the configuration asks for Kerberos, but the server has security off; "+
			"if that is expected, set ipc.client.fallback-to-simple-auth-allowed to true", ErrLogin)
	case simple == nil:
		return nil
	}
	return writeSASL(conn, &pb.RpcSasl{State: pb.RpcSasl_INITIATE.Enum(), Auths: []*pb.RpcSasl_SaslAuth{simple}})
}

func exchange(conn io.ReadWriter, message *pb.RpcSasl) (*pb.RpcSasl, error) {
	if err := writeSASL(conn, message); err != nil {
		return nil, err
	}
	return readSASL(conn)
}

func writeSASL(w io.Writer, message *pb.RpcSasl) error {
	frame, err := encodeFrame(requestHeader(saslCall, noClient), message)
	if err == nil {
		_, err = w.Write(frame)
	}
	return err
}

func readSASL(r io.Reader) (*pb.RpcSasl, error) {
	answer, err := readReply(r)
	if err != nil {
		return nil, err
	}
	if answer.err == nil && answer.call != saslCall {
		return nil, fmt.Errorf("%w: got a bare reply to call %d where SASL was due", ErrProtocol, answer.call)
	}
	message := new(pb.RpcSasl)
	return message, answer.decode(message)
}
