package sasl

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/hmac"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"slices"
)

const (
	macSize     = 10
	trailerSize = 6 // the message type, 1, and the sequence number
)

// ErrTampered is a protected message that was altered, repeated or reordered.
var ErrTampered = errors.New("a protected message failed its integrity check")

// digestLayer frames messages as RFC 2831 does in sections 2.3 and 2.4:
//
//	payload | padding | MAC | type | sequence
//
// Under Privacy the first three are encrypted. Under Integrity there is no padding.
type digestLayer struct {
	send, receive direction
	maxPayload    int
}

type direction struct {
	signingKey []byte
	sequence   uint32
	// Both are nil under Integrity. Their chaining runs on from one message to the next.
	encrypter, decrypter cipher.BlockMode
}

func newDirection(sessionKey []byte, name string, protection Protection) direction {
	d := direction{signingKey: md5Of(string(sessionKey) + "Digest session key to " + name + " signing key magic constant")}
	if protection == Privacy {
		key := md5Of(string(sessionKey) + "Digest H(A1) to " + name + " sealing key magic constant")
		first, second := desKey(key[:7]), desKey(key[7:14])
		block, _ := des.NewTripleDESCipher(slices.Concat(first, second, first)) // fails only on a wrong length
		d.encrypter, d.decrypter = cipher.NewCBCEncrypter(block, key[8:]), cipher.NewCBCDecrypter(block, key[8:])
	}
	return d
}

// desKey spreads 56 bits over eight bytes. DES ignores the lowest bit of each.
func desKey(seven []byte) []byte {
	bits := binary.BigEndian.Uint64(append([]byte{0}, seven...))
	key := make([]byte, 8)
	for i := range key {
		key[i] = byte(bits>>(49-7*i)) << 1
	}
	return key
}

// sign returns the MAC and trailer of the direction's next message.
func (d *direction) sign(payload []byte) (mac, trailer []byte) {
	trailer = binary.BigEndian.AppendUint32([]byte{0, 1}, d.sequence)
	d.sequence++
	hash := hmac.New(md5.New, d.signingKey)
	hash.Write(trailer[2:])
	hash.Write(payload)
	return hash.Sum(nil)[:macSize], trailer
}

func (l *digestLayer) MaxPayload() int { return l.maxPayload }

func (l *digestLayer) Wrap(payload []byte) ([]byte, error) {
	mac, trailer := l.send.sign(payload)
	if l.send.encrypter == nil {
		return slices.Concat(payload, mac, trailer), nil
	}
	padding := des.BlockSize - (len(payload)+macSize)%des.BlockSize
	message := slices.Concat(payload, bytes.Repeat([]byte{byte(padding)}, padding), mac, trailer)
	sealed := message[:len(message)-trailerSize]
	l.send.encrypter.CryptBlocks(sealed, sealed)
	return message, nil
}

func (l *digestLayer) Unwrap(message []byte) ([]byte, error) {
	if len(message) < macSize+trailerSize {
		return nil, ErrTampered
	}
	body, trailer := message[:len(message)-trailerSize], message[len(message)-trailerSize:]
	payload, mac := body[:len(body)-macSize], body[len(body)-macSize:]
	if l.receive.decrypter != nil {
		if len(body)%des.BlockSize != 0 {
			return nil, ErrTampered
		}
		l.receive.decrypter.CryptBlocks(body, body)
		padding := int(payload[len(payload)-1])
		if padding > min(len(payload), des.BlockSize) {
			return nil, ErrTampered
		}
		payload = payload[:len(payload)-padding]
	}
	wantMAC, wantTrailer := l.receive.sign(payload)
	if !hmac.Equal(mac, wantMAC) || !bytes.Equal(trailer, wantTrailer) {
		return nil, ErrTampered
	}
	return payload, nil
}
