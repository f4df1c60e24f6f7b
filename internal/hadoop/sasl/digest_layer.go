package sasl

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/hmac"
	"crypto/md5"
	"crypto/rc4"
	"encoding/binary"
	"errors"
	"slices"
)

const (
	macSize     = 10
	trailerSize = 6 // the message type, 1, and the sequence number
)

// DIGEST-MD5's names for the ciphers that we know.
const tripleDES, rc4Name = "3des", "rc4"

// ErrTampered is a protected message that was altered, repeated or reordered.
var ErrTampered = errors.New("a protected message failed its integrity check")

// digestLayer frames messages as RFC 2831 does in sections 2.3 and 2.4:
//
//	payload | padding | MAC | type | sequence
//
// Under Privacy the first three are encrypted. Only 3DES has padding.
type digestLayer struct {
	send, receive direction
	maxPayload    int
}

type direction struct {
	signingKey []byte
	sequence   uint32
	// The first two are set for 3DES, and the third for RC4. Each runs on from one message to the next.
	encrypter, decrypter cipher.BlockMode
	stream               cipher.Stream
}

func newDirection(sessionKey []byte, name, cipherName string) direction {
	d := direction{signingKey: md5Of(string(sessionKey) + "Digest session key to " + name + " signing key magic constant")}
	key := md5Of(string(sessionKey) + "Digest H(A1) to " + name + " sealing key magic constant")
	switch cipherName {
	case rc4Name:
		d.stream, _ = rc4.NewCipher(key) // fails only on a wrong length
	case tripleDES:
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
		message := slices.Concat(payload, mac, trailer)
		if sealed := message[:len(message)-trailerSize]; l.send.stream != nil {
			l.send.stream.XORKeyStream(sealed, sealed)
		}
		return message, nil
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
	if l.receive.stream != nil {
		l.receive.stream.XORKeyStream(body, body)
	} else if l.receive.decrypter != nil {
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
