package sasl

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The example of RFC 2831, section 4.
const (
	rfcChallenge = `realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth",algorithm=md5-sess,charset=utf-8`
	rfcProof     = "rspauth=ea40f60335c427b5527b84dbabcdfffd"
)

func rfcClient() *DigestMD5 {
	return &DigestMD5{Username: "chris", Password: "secret", URI: "imap/elwood.innosoft.com", clientNonce: "OA6MHXh6VqTrRk"}
}

func TestDigestGivesTheRFCsResponse(t *testing.T) {
	client := rfcClient()
	response, err := client.Step([]byte(rfcChallenge))
	require.NoError(t, err)
	assert.Contains(t, string(response), "response=d388dad90d4bbd760a152321f2143af7")
	_, err = client.Finish()
	assert.ErrorIs(t, err, errUnproved)

	_, err = client.Step([]byte(rfcProof))
	require.NoError(t, err)
	layer, err := client.Finish()
	assert.NoError(t, err)
	assert.Nil(t, layer)
}

func TestDigestRefusesAServerWithoutThePassword(t *testing.T) {
	for _, proof := range []string{"", "rspauth=", "rspauth=ea40f60335c427b5527b84dbabcdfffe"} {
		client := rfcClient()
		_, err := client.Step([]byte(rfcChallenge))
		require.NoError(t, err)
		_, err = client.Step([]byte(proof))
		assert.ErrorIs(t, err, errUnproved)
	}
}

func TestDigestRefusesBadChallenges(t *testing.T) {
	for challenge, reason := range map[string]string{
		`algorithm=md5-sess`:                         "lacks a nonce",
		`nonce="open`:                                "malformed",
		`nonce=a,nonce=b`:                            "repeats",
		`nonce=a,algorithm=md5-sess,maxbuf=1`:        "too small",
		`nonce=a,algorithm=md5-sess,qop="auth-conf"`: "offers only",
		`nonce=` + strings.Repeat("a", 3000):         "the limit is 2048",
	} {
		_, err := rfcClient().Step([]byte(challenge))
		assert.ErrorContains(t, err, reason)
	}
}

func TestChoose(t *testing.T) {
	type list = []Protection
	for _, test := range []struct {
		wanted, offered list
		want            Protection
	}{
		{nil, list{Privacy, Authentication}, Authentication},
		{list{Privacy, Integrity}, list{Authentication, Integrity}, Integrity},
		{list{Authentication}, list{Privacy}, Privacy},
	} {
		chosen, err := Choose(test.wanted, test.offered)
		require.NoError(t, err)
		assert.Equal(t, test.want, chosen)
	}
	_, err := Choose(list{Privacy}, list{Authentication, Integrity})
	assert.EqualError(t, err, "hadoop.rpc.protection asks for [privacy], but the server offers only [authentication integrity]: use the cluster's own core-site.xml")
}

// echoLayer reads what it writes. That the format is Java's is tested against a secure cluster.
func echoLayer(cipher string) *digestLayer {
	key := []byte("sixteen byte key")
	return &digestLayer{send: newDirection(key, "client-to-server", cipher), receive: newDirection(key, "client-to-server", cipher)}
}

func TestLayerCarriesEverySizeInOrder(t *testing.T) {
	for _, cipher := range []string{"", tripleDES, rc4Name} {
		layer := echoLayer(cipher)
		for size := 8; size < 40; size++ {
			payload := bytes.Repeat([]byte{'x'}, size)
			message, err := layer.Wrap(payload)
			require.NoError(t, err)
			assert.Equal(t, cipher == "", bytes.Contains(message, payload))
			unwrapped, err := layer.Unwrap(bytes.Clone(message))
			require.NoError(t, err)
			assert.Equal(t, payload, unwrapped)
		}
	}
}

func TestLayerRefusesAlteredAndRepeatedMessages(t *testing.T) {
	for _, cipher := range []string{"", tripleDES, rc4Name} {
		message, err := echoLayer(cipher).Wrap([]byte("payload"))
		require.NoError(t, err)
		for i := range message {
			altered := bytes.Clone(message)
			altered[i] ^= 1
			_, err := echoLayer(cipher).Unwrap(altered)
			assert.ErrorIs(t, err, ErrTampered, "%q, byte %d", cipher, i)
		}
		layer := echoLayer(cipher)
		_, err = layer.Unwrap(bytes.Clone(message))
		require.NoError(t, err)
		_, err = layer.Unwrap(message)
		assert.ErrorIs(t, err, ErrTampered)
	}
}

func FuzzChallenge(f *testing.F) {
	f.Add(rfcChallenge)
	f.Add(`realm="a\"b",realm=c, nonce="\\",qop="auth-conf,auth-int",cipher="3des,rc4",maxbuf=4096,algorithm=md5-sess`)
	f.Fuzz(func(t *testing.T, challenge string) {
		response, err := rfcClient().Step([]byte(challenge))
		if err != nil || challenge == "" || len(response) > 2048 {
			return
		}
		asked, err := parseDirectives(challenge)
		require.NoError(t, err)
		answered, err := parseDirectives(string(response))
		require.NoError(t, err)
		assert.Equal(t, asked["nonce"], answered["nonce"])
		assert.Equal(t, "chris", answered["username"])
	})
}

func FuzzUnwrap(f *testing.F) {
	f.Add(make([]byte, 22))
	f.Fuzz(func(t *testing.T, message []byte) {
		for _, cipher := range []string{"", tripleDES, rc4Name} {
			_, err := echoLayer(cipher).Unwrap(bytes.Clone(message))
			assert.ErrorIs(t, err, ErrTampered)
		}
	})
}
