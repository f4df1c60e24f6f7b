package kms

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/records"
)

type web func(*http.Request) (int, string)

func (w web) Do(request *http.Request) (*http.Response, error) {
	status, body := w(request)
	if status == 0 {
		return nil, syscall.ECONNREFUSED
	}
	return &http.Response{StatusCode: status, Status: http.StatusText(status), Body: io.NopCloser(strings.NewReader(body))}, nil
}

func client(t testing.TB, serve web) Client {
	provider, err := ParseProvider("kms://https@one;two:9600/kms")
	require.NoError(t, err)
	return Client{Provider: provider, Web: serve}
}

func TestParseProvider(t *testing.T) {
	for uri, want := range map[string][]string{
		"kms://http@host:16000/kms":    {"host:16000"},
		"kms://https@one;two:9600/kms": {"one:9600", "two:9600"},
		"kms://https@balancer/kms":     {"balancer:443"},
	} {
		provider, err := ParseProvider(uri)
		require.NoError(t, err)
		assert.Equal(t, want, provider.Addresses)
	}
	for _, uri := range []string{"jceks://file/keys.jceks", "kms://host:9600/kms", "kms://http@/kms"} {
		_, err := ParseProvider(uri)
		assert.ErrorContains(t, err, "only a KMS")
	}
}

func TestDecryptMovesOnFromAServerThatIsDown(t *testing.T) {
	c := client(t, func(request *http.Request) (int, string) {
		if request.URL.Host == "one:9600" {
			return 0, ""
		}
		body, _ := io.ReadAll(request.Body)
		assert.Equal(t, "POST https://two:9600/kms/v1/keyversion/a%20key@0/_eek?eek_op=decrypt", request.Method+" "+request.URL.String())
		assert.JSONEq(t, `{"name": "a key", "iv": "AQ==", "material": "Ag=="}`, string(body))
		assert.Equal(t, "AWkBcAFrAXM", request.Header.Get("X-Hadoop-Delegation-Token"))
		return http.StatusOK, `{"material": "-_8"}`
	})
	c.Token = &tokens.Token{Identifier: []byte("i"), Password: []byte("p"), Kind: "k", Service: "s"}
	key, err := c.Decrypt(t.Context(), EncryptedKey{Name: "a key", Version: "a key@0", IV: []byte{1}, Material: []byte{2}})
	require.NoError(t, err)
	assert.Equal(t, []byte{0xfb, 0xff}, key)
}

func TestAnEndedTokenIsToldFromALackOfRights(t *testing.T) {
	for exception, denied := range map[string]bool{"AuthenticationException": true, "AuthorizationException": false} {
		_, err := client(t, func(*http.Request) (int, string) {
			return http.StatusForbidden, `{"RemoteException": {"exception": "` + exception + `", "message": "its reason"}}`
		}).Decrypt(t.Context(), EncryptedKey{})
		assert.ErrorContains(t, err, "its reason")
		assert.Equal(t, denied, errors.Is(err, records.ErrDenied), exception)
		assert.Equal(t, !denied, errors.Is(err, fs.ErrPermission), exception)
	}
}

func TestRefusalsHaveTheirKinds(t *testing.T) {
	for status, want := range map[int]error{http.StatusForbidden: fs.ErrPermission, http.StatusServiceUnavailable: records.ErrUnavailable} {
		_, err := client(t, func(*http.Request) (int, string) {
			return status, `{"RemoteException": {"message": "its reason"}}`
		}).Decrypt(t.Context(), EncryptedKey{})
		assert.ErrorIs(t, err, want)
		assert.ErrorContains(t, err, "its reason")
	}
}

func FuzzToken(f *testing.F) {
	f.Add(`{"Token": {"urlString": "AWkBcAFrAA"}}`)
	f.Fuzz(func(t *testing.T, body string) {
		c := client(t, func(*http.Request) (int, string) { return http.StatusOK, body })
		if token, err := c.DelegationToken(t.Context(), "rm"); err == nil {
			assert.Equal(t, c.Provider.URI, token.Service)
			assert.Less(t, len(token.Identifier)+len(token.Password), len(body))
		}
	})
}
