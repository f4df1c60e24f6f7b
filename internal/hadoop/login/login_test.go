package login

import (
	"context"
	"encoding/binary"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
)

func newLogin(options Options) *Login {
	options.Logger = hclog.NewNullLogger()
	if options.Dial == nil {
		options.Dial = new(net.Dialer).DialContext
	}
	return New(options)
}

func TestWhoTheServerIsToldIsCalling(t *testing.T) {
	for name, test := range map[string]struct {
		env        map[string]string
		user       string
		token      *tokens.Token
		want, real string
	}{
		"option":      {env: map[string]string{"HADOOP_USER_NAME": "env"}, user: "option", want: "option"},
		"environment": {env: map[string]string{"HADOOP_USER_NAME": "env"}, want: "env"},
		"container":   {env: map[string]string{"CONTAINER_ID": "c", "USER": "owner"}, want: "owner"},
		"proxy":       {env: map[string]string{"HADOOP_PROXY_USER": "bob"}, user: "gateway", want: "bob", real: "gateway"},
		"token":       {user: "option", token: &tokens.Token{}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, variable := range []string{"HADOOP_USER_NAME", "HADOOP_PROXY_USER", "CONTAINER_ID", "USER"} {
				t.Setenv(variable, test.env[variable])
			}
			login := newLogin(Options{User: test.user, Dial: func(context.Context, string, string) (net.Conn, error) {
				return ipctest.Connect(func(call ipctest.Call) { call.Reply(call.Caller) }), nil
			}})
			client := ipc.NewClient("p", func(ctx context.Context) (net.Conn, error) {
				return login.Connect(ctx, Service{Protocol: "p", Token: test.token})
			})
			defer client.Close()
			var caller pb.IpcConnectionContext
			require.NoError(t, client.Call(t.Context(), "whoAmI", &pb.NodeId{}, &caller))
			assert.Equal(t, test.want, caller.UserInfo.GetEffectiveUser())
			assert.Equal(t, test.real, caller.UserInfo.GetRealUser())
		})
	}
}

func TestServersAreHeldToTheirPrincipal(t *testing.T) {
	const key = RMPrincipalKey
	for _, test := range []struct {
		conf    map[string]string
		refusal string
	}{
		{map[string]string{key: "rm/localhost@R"}, ""},
		{map[string]string{key: "rm/_HOST@R"}, ""},
		{map[string]string{key: "other/_HOST@R", key + ".pattern": "*"}, ""},
		{map[string]string{key + ".pattern": "rm/*@R"}, ""},
		{map[string]string{key + ".pattern": "nn/*"}, "does not allow"},
		{map[string]string{key + ".pattern": "{rm,nn/*"}, "nothing completes its {"},
		{map[string]string{key: "rm/elsewhere@R"}, "correct that setting"},
		{map[string]string{"unrelated": ""}, "is not set"},
	} {
		err := newLogin(Options{Conf: test.conf}).checkPrincipal(t.Context(), Service{Address: "LocalHost:1", PrincipalKey: key}, "rm/localhost")
		if test.refusal == "" {
			assert.NoError(t, err, "%v", test.conf)
		} else {
			assert.ErrorContains(t, err, test.refusal)
		}
	}
}

func TestANameNodeMayHaveAnyNameUnlessAPatternIsSet(t *testing.T) {
	const key = NameNodePrincipalKey
	check := func(conf map[string]string) error {
		return newLogin(Options{Conf: conf}).checkPrincipal(t.Context(), Service{Address: "host:1", PrincipalKey: key}, "nn/host")
	}
	assert.NoError(t, check(nil))
	assert.NoError(t, check(map[string]string{key: "hdfs/_HOST@R"}))
	assert.ErrorContains(t, check(map[string]string{key: "nn/host@R", key + ".pattern": "hdfs/*"}), "does not allow")
}

func TestPatternsAreHadoopsGlobs(t *testing.T) {
	for pattern, want := range map[string]bool{
		"*": true, "nn/*": true, "n?/a1.example.com@R": true, "*COM": true, "*@OTHER.COM": true, "nn?a1*": true,
		"{hdfs,nn}/*@{A,B}": true, "{hdfs/*@A,nn/*@B}": true, "{x,n{n,m}}/*": true,
		"nn/a[0-9].*": true, "nn/a[!2].*": true, "nn/a[^2].*": true, `nn/a1\.example.com`: true,
		"nn": false, "n/*": false, "{hdfs,yarn}/*": false, "nn/a[!1].*": false, "nn/a[2-9].*": false,
		"nn/a..example.com": false, "nn/a1.example.co": false, `nn/\*`: false, "x|*": false, "nn/*,x": false, "{x/*@A,y/*@B}": false,
	} {
		matches, err := matchesPrincipal(pattern, "nn/a1.example.com", "EXAMPLE.COM")
		require.NoError(t, err, pattern)
		assert.Equal(t, want, matches, pattern)
	}
	for _, pattern := range []string{"nn/[a", `nn\`, "{a,b", "[z-a]"} {
		_, err := matchesPrincipal(pattern, "nn/a", "R")
		assert.Error(t, err, pattern)
	}
}

func get(t *testing.T, l *Login, url string) (status int, body string, err error) {
	web, err := l.Web()
	if err != nil {
		return 0, "", err
	}
	defer web.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := web.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

func TestWebNamesTheUserAndReturnsEveryAnswerAsItIs(t *testing.T) {
	for _, want := range []int{http.StatusOK, http.StatusTemporaryRedirect, http.StatusServiceUnavailable} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			w.Header().Set("Location", "/again")
			w.WriteHeader(want)
			_, _ = io.WriteString(w, r.URL.RawQuery)
		}))
		defer server.Close()
		status, query, err := get(t, newLogin(Options{User: "a&b"}), server.URL+"/?size=-1")
		require.NoError(t, err)
		assert.Equal(t, want, status)
		assert.Equal(t, "size=-1&user.name=a%26b", query)
		assert.EqualValues(t, 1, requests.Load())
	}
}

func jksOf(certificate []byte) []byte {
	return slices.Concat([]byte("\xfe\xed\xfe\xed\x00\x00\x00\x02\x00\x00\x00\x01"), []byte("\x00\x00\x00\x02\x00\x02ca"), make([]byte, 8),
		[]byte("\x00\x05X.509"), binary.BigEndian.AppendUint32(nil, uint32(len(certificate))), certificate, make([]byte, 20))
}

func TestWebTrustsTheSitesAuthority(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	write := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "ca")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		return path
	}
	try := func(named, store string) error {
		t.Setenv(caVariable, named)
		_, _, err := get(t, newLogin(Options{User: "u", Conf: map[string]string{"ssl.client.truststore.location": store}}), server.URL)
		return err
	}
	der := server.Certificate().Raw
	assert.NoError(t, try(write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), ""))
	assert.NoError(t, try("", write(jksOf(der))))
	assert.ErrorContains(t, try(write([]byte("PKCS #12")), ""), "neither PEM certificates nor a JKS trust store")

	err := try("", write([]byte("PKCS #12")))
	assert.ErrorIs(t, err, ipc.ErrLogin)
	assert.ErrorContains(t, err, "set BOBBIN_CA_FILE")
}

func FuzzParseJKS(f *testing.F) {
	f.Add(jksOf([]byte("not a certificate")))
	f.Fuzz(func(t *testing.T, data []byte) {
		certificates, _ := parseJKS(data)
		for _, certificate := range certificates {
			assert.Contains(t, string(data), string(certificate.Raw))
		}
	})
}
