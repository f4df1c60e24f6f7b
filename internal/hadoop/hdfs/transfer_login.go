package hdfs

import (
	"bufio"
	"cmp"
	"context"
	"crypto/cipher"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/internal/hadoop/sasl"
)

const protectionKey = "dfs.data.transfer.protection"

// errUnknownKey is a data node that does not know the key of dfs.encrypt.data.transfer, or no longer.
var errUnknownKey = errors.New("it does not know the name node's key for transfers")

// transferLogin is the SASL exchange that some sites put before each operation of a data node.
type transferLogin struct{ sasl.DigestMD5 }

// transferLogin returns nil if the data node expects none.
func (c *Client) transferLogin(ctx context.Context, wait waiter, to replica, token *hdfspb.Token) (*transferLogin, error) {
	defaults, err := c.serverDefaults(ctx, wait)
	if err != nil {
		return nil, err
	}
	encode := base64.StdEncoding.EncodeToString
	if defaults.GetEncryptDataTransfer() {
		key, err := c.encryptionKey(ctx, wait)
		if err != nil || key == nil {
			return nil, err
		}
		user := fmt.Sprintf("%d %s %s", int32(key.GetKeyId()), key.GetBlockPoolId(), encode(key.Nonce))
		return c.newTransferLogin(user, encode(key.EncryptionKey), key.GetEncryptionAlgorithm(), sasl.Privacy), nil
	}
	// A port that only root can open is a data node's other way to prove itself.
	const firstUnprivilegedPort = 1024
	names := c.options.Conf.List(protectionKey)
	if len(names) == 0 || !c.options.Conf.Kerberos() || len(token.GetIdentifier()) == 0 || to.node.GetId().GetXferPort() < firstUnprivilegedPort {
		return nil, nil
	}
	protections := make([]sasl.Protection, len(names))
	for i, name := range names {
		if protections[i], err = sasl.ParseProtection(strings.ToLower(name)); err != nil {
			return nil, final{fmt.Errorf("%s is %q, but must be authentication, integrity or privacy", protectionKey, name)}
		}
	}
	return c.newTransferLogin(encode(token.Identifier), encode(token.Password), "", protections...), nil
}

func (c *Client) newTransferLogin(user, password, algorithm string, protections ...sasl.Protection) *transferLogin {
	algorithm = cmp.Or(algorithm, c.options.Conf.Get("dfs.encrypt.data.transfer.algorithm", ""))
	return &transferLogin{sasl.DigestMD5{
		Username: user, Password: password, URI: "hdfs/0", Protections: protections, PreferRC4: !strings.EqualFold(algorithm, "3des"),
	}}
}

func (c *Client) encryptionKey(ctx context.Context, wait waiter) (*hdfspb.DataEncryptionKey, error) {
	return c.transferKey.get(func() (*hdfspb.DataEncryptionKey, time.Time, error) {
		var response hdfspb.GetDataEncryptionKeyResponse
		err := c.call(ctx, wait, "getDataEncryptionKey", &hdfspb.GetDataEncryptionKeyRequest{}, &response)
		return response.DataEncryptionKey, time.UnixMilli(int64(response.DataEncryptionKey.GetExpiryDate())), err
	})
}

// run logs in, and puts on conn whatever protection was agreed.
func (l *transferLogin) run(conn *transferConn) error {
	magic := []byte{0xde, 0xad, 0xbe, 0xef}
	challenge, err := roundTrip(conn, magic, &hdfspb.DataTransferEncryptorMessage{Payload: []byte{}})
	if err != nil {
		return fmt.Errorf("logging in, as %s or dfs.encrypt.data.transfer asks: %w", protectionKey, err)
	}
	response, err := l.Step(challenge.Payload)
	if err != nil {
		return fmt.Errorf("check %s: %w", protectionKey, err)
	}
	// Under privacy, a data node that is set up for AES answers this offer with keys.
	offer := []*hdfspb.CipherOption{{Suite: hdfspb.CipherSuite_AES_CTR_NOPADDING.Enum()}}
	proof, err := roundTrip(conn, nil, &hdfspb.DataTransferEncryptorMessage{Payload: response, CipherOption: offer})
	if err != nil {
		return err
	}
	if _, err := l.Step(proof.Payload); err != nil {
		return err
	}
	layer, err := l.Finish()
	if err != nil || layer == nil {
		return err
	}
	if len(proof.CipherOption) > 0 {
		return useAES(conn, layer, proof.CipherOption[0])
	}
	wrapped := &wrappedStream{in: conn.in, out: conn.out, layer: layer}
	conn.in, conn.out = bufio.NewReader(wrapped), wrapped
	return nil
}

func roundTrip(conn *transferConn, prefix []byte, message *hdfspb.DataTransferEncryptorMessage) (*hdfspb.DataTransferEncryptorMessage, error) {
	message.Status = hdfspb.DataTransferEncryptorMessage_SUCCESS.Enum()
	if err := conn.send(prefix, message); err != nil {
		return nil, err
	}
	answer := new(hdfspb.DataTransferEncryptorMessage)
	if err := conn.receive(answer); err != nil {
		return nil, err
	}
	switch answer.GetStatus() {
	case hdfspb.DataTransferEncryptorMessage_SUCCESS:
		return answer, nil
	case hdfspb.DataTransferEncryptorMessage_ERROR_UNKNOWN_KEY:
		return nil, errUnknownKey
	}
	return nil, fmt.Errorf("it refuses the login: %s", answer.GetMessage())
}

// useAES switches to the keys that the data node has sent, which it names from its own side.
func useAES(conn *transferConn, layer sasl.Layer, option *hdfspb.CipherOption) error {
	stream := func(wrappedKey, iv []byte) (cipher.Stream, error) {
		key, err := layer.Unwrap(wrappedKey)
		if err != nil {
			return nil, err
		}
		aes, err := newCounterCipher(option.GetSuite(), key, iv)
		if err != nil {
			return nil, err
		}
		return aes.at(0), nil
	}
	sending, err := stream(option.InKey, option.InIv)
	if err != nil {
		return err
	}
	receiving, err := stream(option.OutKey, option.OutIv)
	if err != nil {
		return err
	}
	conn.in, conn.out = bufio.NewReader(cipher.StreamReader{S: receiving, R: conn.in}), cipher.StreamWriter{S: sending, W: conn.out}
	return nil
}

// wrappedStream carries bytes in SASL messages, each after its length. One goroutine may read while
// another writes.
type wrappedStream struct {
	in      io.Reader
	out     io.Writer
	layer   sasl.Layer
	message []byte
	unread  []byte
}

func (w *wrappedStream) Write(data []byte) (written int, err error) {
	for payload := range slices.Chunk(data, w.layer.MaxPayload()) {
		message, err := w.layer.Wrap(payload)
		if err != nil {
			return written, err
		}
		if _, err := w.out.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...)); err != nil {
			return written, err
		}
		written += len(payload)
	}
	return written, nil
}

func (w *wrappedStream) Read(buffer []byte) (n int, err error) {
	for len(w.unread) == 0 {
		var size uint32
		if err := binary.Read(w.in, binary.BigEndian, &size); err != nil {
			return 0, err
		}
		// Data nodes wrap a whole packet, whatever limit was agreed.
		if w.message, err = readSized(w.in, w.message, int64(size)); err != nil {
			return 0, err
		}
		if w.unread, err = w.layer.Unwrap(w.message); err != nil {
			return 0, err
		}
	}
	n = copy(buffer, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}
