package login

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/conf"
	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/hadoop/tokens/tokenstest"
)

var secure = conf.Conf{"hadoop.security.authentication": "kerberos", shortNameRules: "RULE:[2:$1](svc)s/svc/etl/ DEFAULT"}

// withoutKerberos leaves the process with no settings, ticket, keytab or token file.
func withoutKerberos(t *testing.T) {
	for _, name := range []string{"BOBBIN_KEYTAB", "BOBBIN_PRINCIPAL", "KRB5_CLIENT_KTNAME", "HADOOP_PROXY_USER", "CONTAINER_ID", tokens.FileVariable} {
		t.Setenv(name, "")
	}
	t.Setenv("KRB5_CONFIG", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("KRB5CCNAME", filepath.Join(t.TempDir(), "absent"))
}

// keyOf is a made-up AES key.
func keyOf(user string) string { return fmt.Sprintf("%-32s", "the key of "+user) }

// writeKeytab makes a keytab for users of the realm R, and points KRB5_CONFIG at that realm.
func writeKeytab(t *testing.T, users ...string) string {
	counted := func(text string) string { return string(binary.BigEndian.AppendUint16(nil, uint16(len(text)))) + text }
	keytab := []byte{5, 2}
	for _, user := range users {
		const nameType, written, version, aes256 = "\x00\x00\x00\x01", "\x00\x00\x00\x00", "\x01", "\x00\x12"
		entry := "\x00\x01" + counted("R") + counted(user) + nameType + written + version + aes256 + counted(keyOf(user))
		keytab = append(binary.BigEndian.AppendUint32(keytab, uint32(len(entry))), entry...)
	}
	path, settings := filepath.Join(t.TempDir(), "keytab"), filepath.Join(t.TempDir(), "krb5.conf")
	require.NoError(t, os.WriteFile(path, keytab, 0o600))
	require.NoError(t, os.WriteFile(settings, []byte("[libdefaults]\ndefault_realm = R\n"), 0o600))
	t.Setenv("KRB5_CONFIG", settings)
	return path
}

func fileOf(t *testing.T, held ...tokens.Token) string {
	return tokenstest.File(t, tokens.Credentials{Tokens: held})
}

func TestTokensAreChosenByKindAndService(t *testing.T) {
	withoutKerberos(t)
	week := tokenstest.Week("alice@R")
	elsewhere, group := tokenstest.Token(tokens.KindRM, "10.0.0.1:80321", week), tokenstest.Token(tokens.KindRM, "10.0.0.1:8032,10.0.0.2:8032", week)
	forHDFS := tokenstest.Token(tokens.KindHDFS, "ha-hdfs:a", week)
	forHDFS.Alias = "ha-hdfs:b"
	t.Setenv(tokens.FileVariable, fileOf(t, elsewhere, tokens.Token{Alias: "own", Kind: tokens.KindMaster})+","+fileOf(t, group, forHDFS))
	login := newLogin(Options{Conf: secure})
	for _, test := range []struct {
		kind, service string
		want          *tokens.Token
	}{
		{tokens.KindRM, "10.0.0.1:8032", &group}, {tokens.KindRM, "10.0.0.2:8032", &group}, {tokens.KindRM, "10.0.0.3:8032", nil},
		{tokens.KindHDFS, "ha-hdfs:a", &forHDFS}, {tokens.KindHDFS, "ha-hdfs:b", nil}, {tokens.KindHDFS, "10.0.0.1:8032", nil},
		{tokens.KindMaster, "", nil},
	} {
		got, err := login.TokenFor(test.kind, "another name", test.service)
		require.NoError(t, err)
		assert.Equal(t, test.want, got, "%s for %s", test.kind, test.service)
	}
	_, err := login.Connect(t.Context(), Service{Address: "other:8020"})
	assert.ErrorIs(t, err, ipc.ErrLogin)
	assert.ErrorContains(t, err, "the token file has no token for other:8020")
}

func TestWhichCredentialDecidesWhoIsLoggedIn(t *testing.T) {
	withoutKerberos(t)
	keytab, week := writeKeytab(t, "gateway"), tokenstest.Week("svc/host@R")
	file := fileOf(t, tokenstest.Token(tokens.KindHDFS, "nn", week))
	byToken := Description{Method: TokenFile, User: "etl", Principal: "svc/host@R", End: week.End}
	byKeytab := Description{Method: Keytab, User: "gateway", Principal: "gateway@R"}
	for name, test := range map[string]struct {
		options Options
		env     map[string]string
		want    Description
		refusal string
	}{
		"token file":               {env: map[string]string{tokens.FileVariable: file, "KRB5_CONFIG": "absent"}, want: byToken},
		"for the token's owner":    {options: Options{TokenFile: file, User: "etl"}, want: byToken},
		"option before variable":   {options: Options{TokenFile: file}, env: map[string]string{"BOBBIN_KEYTAB": keytab}, want: byToken},
		"keytab before token file": {env: map[string]string{tokens.FileVariable: file, "BOBBIN_KEYTAB": keytab}, want: byKeytab},
		"keytab option":            {options: Options{Keytab: keytab}, env: map[string]string{tokens.FileVariable: "absent"}, want: byKeytab},
		"proxy":                    {options: Options{Keytab: keytab, User: "bob"}, want: Description{Method: Keytab, User: "bob", Principal: "gateway@R", Proxy: true}},
		"tokens cannot be a proxy": {options: Options{TokenFile: file, User: "bob"}, refusal: "kinit"},
		"no such file":             {options: Options{TokenFile: "absent"}, refusal: "reading tokens"},
	} {
		t.Run(name, func(t *testing.T) {
			for variable, value := range test.env {
				t.Setenv(variable, value)
			}
			test.options.Conf = secure
			login := newLogin(test.options)
			described, err := login.Describe()
			user, userErr := login.User()
			if test.refusal != "" {
				assert.ErrorContains(t, err, test.refusal)
				assert.ErrorContains(t, userErr, test.refusal)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, test.want, described)
			assert.Equal(t, test.want.User, user)
		})
	}
}

func TestAMasterGetsOnlyItsOwnUsersKeys(t *testing.T) {
	withoutKerberos(t)
	keytab := writeKeytab(t, "gateway", "alice")
	keys, err := newLogin(Options{Conf: secure, Keytab: keytab, Principal: "alice", User: "alice"}).KeysForMaster()
	require.NoError(t, err)
	assert.Contains(t, string(keys.Keytab), keyOf("alice"))
	assert.NotContains(t, string(keys.Keytab), keyOf("gateway"))
	assert.Equal(t, "a master's keys", fmt.Sprint(keys))

	masters := tokenstest.File(t, tokens.Credentials{Secrets: []tokens.Secret{keys.Secret()}})
	for name, options := range map[string]Options{
		"proxy":             {Keytab: keytab, User: "alice"},
		"ticket":            {},
		"withheld":          {Keytab: keytab, Principal: "alice", WithholdKeytab: true},
		"a master's script": {TokenFile: masters},
	} {
		options.Conf = secure
		keys, err := newLogin(options).KeysForMaster()
		assert.NoError(t, err, name)
		assert.Nil(t, keys, name)
	}
}

func TestAMasterTurnsToItsKeytabBeforeItsTokenEnds(t *testing.T) {
	withoutKerberos(t)
	keys, err := newLogin(Options{Conf: secure, Keytab: writeKeytab(t, "alice")}).KeysForMaster()
	require.NoError(t, err)
	withoutKerberos(t) // The node has no krb5.conf.
	synctest.Test(t, func(t *testing.T) {
		token := tokenstest.Token(tokens.KindHDFS, "nn", tokenstest.Week("alice@R"))
		file := tokenstest.File(t, tokens.Credentials{Tokens: []tokens.Token{token}, Secrets: []tokens.Secret{keys.Secret()}})
		master, worker := newLogin(Options{Conf: secure, TokenFile: file}), newLogin(Options{Conf: secure, TokenFile: fileOf(t, token)})
		fetcher := newLogin(Options{Conf: secure, TokenFile: file, RenewsOwnTokens: true})
		usesToken := func(login *Login) bool {
			found, err := login.TokenFor(tokens.KindHDFS, "nn")
			require.NoError(t, err)
			return found != nil
		}
		renewer, err := fetcher.Renewer()
		require.NoError(t, err)
		assert.Equal(t, "alice@R", renewer)
		assert.False(t, usesToken(fetcher))

		time.Sleep(6 * 24 * time.Hour)
		assert.True(t, usesToken(master))
		time.Sleep(20 * time.Hour)
		assert.False(t, usesToken(master))
		assert.True(t, usesToken(worker))
		time.Sleep(5 * time.Hour)
		_, err = worker.Describe()
		assert.ErrorContains(t, err, "ended at")
	})
}
