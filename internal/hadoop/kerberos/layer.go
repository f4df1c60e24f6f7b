package kerberos

import (
	"bytes"
	"crypto/hmac"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/bobbin/bobbin/internal/hadoop/sasl"
)

const (
	headerSize = 16

	flagFromAcceptor = 1
	flagSealed       = 2
	flagAcceptorKey  = 4
)

// layer reads and writes the wrap tokens of RFC 4121, section 4.2.6.2. The library's own cannot encrypt.
//
//	header:  05 04 | flags | ff | extra count (2) | rotation (2) | sequence (8)
//	signed:  header | payload | checksum(payload | header)
//	sealed:  header | encrypt(payload | filler | header)
//
// The extra count is the size of the checksum or of the filler. The sender may rotate all that
// follows the header to the right.
type layer struct {
	cipher     etype.EType
	key        []byte
	sealed     bool
	maxPayload int
	out, in    flow
}

// flow is one direction of a layer.
type flow struct {
	flags    byte
	usage    uint32
	sequence uint64
}

func newLayer(key types.EncryptionKey, keyFlag byte, ourSequence, theirSequence uint64) (*layer, error) {
	if !isAES(key.KeyType) {
		return nil, fmt.Errorf("the KDC issued a session key of type %d, but only AES is supported: give the service's principal an AES key", key.KeyType)
	}
	cipher, err := crypto.GetEtype(key.KeyType)
	return &layer{
		cipher: cipher,
		key:    key.KeyValue,
		out:    flow{flags: keyFlag, usage: keyusage.GSSAPI_INITIATOR_SEAL, sequence: ourSequence},
		in:     flow{flags: keyFlag | flagFromAcceptor, usage: keyusage.GSSAPI_ACCEPTOR_SEAL, sequence: theirSequence},
	}, err
}

// nextHeader leaves the extra count and the rotation zero, as checksums take them.
func (f *flow) nextHeader(sealed bool) []byte {
	header := binary.BigEndian.AppendUint64([]byte{5, 4, f.flags, 0xff, 0, 0, 0, 0}, f.sequence)
	if f.sequence++; sealed {
		header[2] |= flagSealed
	}
	return header
}

func (l *layer) MaxPayload() int { return l.maxPayload }

func (l *layer) Wrap(payload []byte) ([]byte, error) {
	header := l.out.nextHeader(l.sealed)
	if l.sealed {
		_, encrypted, err := l.cipher.EncryptMessage(l.key, slices.Concat(payload, header), l.out.usage)
		return append(header, encrypted...), err
	}
	checksum, err := l.cipher.GetChecksumHash(l.key, slices.Concat(payload, header), l.out.usage)
	binary.BigEndian.PutUint16(header[4:], uint16(len(checksum)))
	return slices.Concat(header, payload, checksum), err
}

func (l *layer) Unwrap(message []byte) ([]byte, error) {
	header := l.in.nextHeader(l.sealed)
	if len(message) <= headerSize || !bytes.Equal(message[:4], header[:4]) || !bytes.Equal(message[8:headerSize], header[8:]) {
		return nil, sasl.ErrTampered
	}
	extra, body := int(binary.BigEndian.Uint16(message[4:])), message[headerSize:]
	if rotation := int(binary.BigEndian.Uint16(message[6:])) % len(body); rotation > 0 {
		body = slices.Concat(body[rotation:], body[:rotation])
	}
	if l.sealed {
		copy(header[4:6], message[4:6])
		return l.unseal(body, header, extra)
	}
	if extra > len(body) {
		return nil, sasl.ErrTampered
	}
	payload, checksum := body[:len(body)-extra], body[len(body)-extra:]
	want, err := l.cipher.GetChecksumHash(l.key, slices.Concat(payload, header), l.in.usage)
	if err != nil || !hmac.Equal(checksum, want) {
		return nil, sasl.ErrTampered
	}
	return payload, nil
}

func (l *layer) unseal(body, header []byte, filler int) ([]byte, error) {
	if len(body) < l.cipher.GetConfounderByteSize()+filler+headerSize+l.cipher.GetHMACBitLength()/8 {
		return nil, sasl.ErrTampered
	}
	plain, err := l.cipher.DecryptMessage(l.key, body, l.in.usage)
	if err != nil || !bytes.HasSuffix(plain, header) {
		return nil, sasl.ErrTampered
	}
	return plain[:len(plain)-headerSize-filler], nil
}
