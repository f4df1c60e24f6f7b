package kerberos

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/sasl"
)

func TestShortName(t *testing.T) {
	const rules = `
		RULE:[2:$1@$0](rm@.*TEST)s/.*/yarn/
		RULE:[1:$1@$0](.*@AD\.CORP)s/@.*///L
		RULE:[1:$1@$0](.*@DOTS)s/\./_/g
		RULE:[2:$2](x.*)s/x(.)/$1y/
		DEFAULT
		RULE:[1:late]`
	for principal, want := range map[string]string{
		"rm/host@TEST":   "yarn",
		"JSmith@AD.CORP": "jsmith",
		"a.b.c@DOTS":     "a_b_c@DOTS",
		"any/xaxb@TEST":  "ayxb",
		"alice@TEST":     "alice",
		"alice@OTHER":    "late",
		"etl/host@FAR":   "etl",
	} {
		short, err := ShortName(principal, "TEST", rules)
		require.NoError(t, err)
		assert.Equal(t, want, short)
	}
	_, err := ShortName("a@TEST", "TEST", "RULE:[1:$1]([)")
	assert.ErrorContains(t, err, "auth_to_local")
}

var keySizes = map[int32]int{
	etypeID.AES128_CTS_HMAC_SHA1_96: 16, etypeID.AES256_CTS_HMAC_SHA1_96: 32,
	etypeID.AES128_CTS_HMAC_SHA256_128: 16, etypeID.AES256_CTS_HMAC_SHA384_192: 32,
}

// echoLayer reads what it writes.
func echoLayer(t *testing.T, keyType int32, sealed bool) *layer {
	l, err := newLayer(types.EncryptionKey{KeyType: keyType, KeyValue: make([]byte, keySizes[keyType])}, 0, 7, 7)
	require.NoError(t, err)
	l.in, l.sealed = l.out, sealed
	return l
}

func TestLayerReadsPlainAndRotatedTokens(t *testing.T) {
	for keyType := range keySizes {
		for _, sealed := range []bool{false, true} {
			l := echoLayer(t, keyType, sealed)
			for _, rotation := range []int{0, 12, 28} { // Windows rotates by these
				payload := []byte("a payload that is longer than a block")
				message, err := l.Wrap(payload)
				require.NoError(t, err)
				assert.Equal(t, !sealed, bytes.Contains(message, payload))

				cut := len(message) - rotation
				message = slices.Concat(message[:headerSize], message[cut:], message[headerSize:cut])
				binary.BigEndian.PutUint16(message[6:], uint16(rotation))
				unwrapped, err := l.Unwrap(message)
				require.NoError(t, err)
				assert.Equal(t, payload, unwrapped)
			}
		}
	}
}

func TestLayerRefusesAlteredAndRepeatedTokens(t *testing.T) {
	const keyType = etypeID.AES256_CTS_HMAC_SHA1_96
	for _, sealed := range []bool{false, true} {
		message, err := echoLayer(t, keyType, sealed).Wrap([]byte("payload"))
		require.NoError(t, err)
		for i := range message {
			altered := bytes.Clone(message)
			altered[i] ^= 1
			_, err := echoLayer(t, keyType, sealed).Unwrap(altered)
			assert.ErrorIs(t, err, sasl.ErrTampered, "byte %d", i)
		}
		l := echoLayer(t, keyType, sealed)
		_, err = l.Unwrap(bytes.Clone(message))
		require.NoError(t, err)
		_, err = l.Unwrap(message)
		assert.ErrorIs(t, err, sasl.ErrTampered)
	}
}

func TestRC4KeysAreRefusedByName(t *testing.T) {
	_, err := newLayer(types.EncryptionKey{KeyType: etypeID.RC4_HMAC}, 0, 0, 0)
	assert.ErrorContains(t, err, "only AES")
}

func FuzzUnwrap(f *testing.F) {
	for _, flags := range []byte{0, flagSealed} {
		f.Add(append([]byte{5, 4, flags, 0xff, 0, 12, 0, 3, 0, 0, 0, 0, 0, 0, 0, 7}, make([]byte, 60)...))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		for _, sealed := range []bool{false, true} {
			_, err := echoLayer(t, etypeID.AES128_CTS_HMAC_SHA1_96, sealed).Unwrap(bytes.Clone(message))
			assert.ErrorIs(t, err, sasl.ErrTampered)
		}
	})
}
