//go:build yarnsecure && linux

package kerberos

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	libkeytab "github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The test's KDC serves three realms. HOME trusts NEAR, and NEAR trusts FAR. Each has one service.
var services = map[string]string{"HOME": "HTTP/a.home.test", "NEAR": "HTTP/b.near.test", "FAR": "HTTP/c.far.test"}

const everyKeyType = "aes256-cts:normal,aes128-cts:normal,aes256-sha2:normal,aes128-sha2:normal,camellia256-cts:normal,rc4-hmac:normal"

// realms is MIT's KDC on loopback. The test's current folder holds its files.
type realms struct{ port int }

func startRealms(t *testing.T) realms {
	// Not t.TempDir, whose path is too long for a socket.
	dir, err := os.MkdirTemp("", "krb")
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	t.Chdir(dir)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := realms{port: free.Addr().(*net.TCPAddr).Port}
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin")
	t.Setenv("KRB5_KDC_PROFILE", "kdc.conf")
	t.Setenv("KRB5CCNAME", "FILE:cache")
	r.configure(t, standardSettings)
	r.write(t, "kdc.conf", "[kdcdefaults]\nkdc_listen = $KDC\nkdc_tcp_listen = $KDC\n[logging]\nkdc = STDERR\n"+
		"[capaths]\nHOME = {\nFAR = NEAR\n}\n[domain_realm]\n.near.test = NEAR\n[realms]\n"+
		forEachRealm("%[1]s = {\ndatabase_name = "+dir+"/%[1]s\nkey_stash_file = "+dir+"/%[1]s.stash\nmax_renewable_life = 7d\n}\n"))
	for realm, service := range services {
		run(t, "kdb5_util create -s -P only-for-this-test -r "+realm)
		admin(t, realm, "addprinc -randkey "+service, "ktadd -k services.keytab "+service)
	}
	for _, pair := range [][2]string{{"HOME", "NEAR"}, {"NEAR", "FAR"}} {
		for _, realm := range pair {
			admin(t, realm, "addprinc -pw shared krbtgt/"+pair[1]+"@"+pair[0])
		}
	}
	admin(t, "HOME", "addprinc -randkey +requires_preauth alice", "ktadd -k alice.keytab -e "+everyKeyType+" alice",
		"addprinc -randkey bob", "ktadd -k bob.keytab bob")

	require.NoError(t, free.Close())
	kdc := exec.Command("krb5kdc", "-n", "-r", "HOME", "-r", "NEAR", "-r", "FAR")
	log, err := kdc.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, kdc.Start())
	t.Cleanup(func() { _, _ = kdc.Process.Kill(), kdc.Wait() })
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "commencing operation"); {
		last := lines.Text()
		require.True(t, lines.Scan(), "the KDC did not start: %s", last)
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return r
}

func forEachRealm(format string) (text string) {
	for realm := range services {
		text += fmt.Sprintf(format, realm)
	}
	return text
}

// offline keeps MIT's programs and Bobbin from asking DNS.
const offline = "[libdefaults]\ndns_lookup_kdc = false\ndns_canonicalize_hostname = false\nqualify_shortname = \"\"\n"

var standardSettings = "[realms]\n" + forEachRealm("%s = {\nkdc = $KDC\n}\n") + "[libdefaults]\ndefault_realm = HOME\n"

// write writes a file, with $KDC and $PORT standing for where the KDC listens.
func (r realms) write(t *testing.T, name, text string) {
	text = strings.NewReplacer("$KDC", fmt.Sprint("127.0.0.1:", r.port), "$PORT", fmt.Sprint(r.port)).Replace(text)
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
}

// configure makes KRB5_CONFIG a list of files with these texts.
func (r realms) configure(t *testing.T, texts ...string) {
	var names []string
	for _, text := range append([]string{offline}, texts...) {
		names = append(names, filepath.Join(t.TempDir(), "krb5.conf"))
		r.write(t, names[len(names)-1], text)
	}
	t.Setenv("KRB5_CONFIG", strings.Join(names, ":absent:"))
}

func command(line string) *exec.Cmd {
	words := strings.Fields(line)
	return exec.Command(words[0], words[1:]...)
}

func run(t *testing.T, lines ...string) {
	t.Helper()
	for _, line := range lines {
		output, err := command(line).CombinedOutput()
		require.NoError(t, err, "%s\n%s", line, output)
	}
}

func admin(t *testing.T, realm string, requests ...string) {
	t.Helper()
	for _, request := range requests {
		run(t, "kadmin.local -p admin -r "+realm+" "+request)
	}
}

// assertAdmitted checks that a realm's service would take the client for the user.
func assertAdmitted(t *testing.T, c *Client, realm, user string) {
	t.Helper()
	ticket, err := c.Ticket(t.Context(), services[realm])
	require.NoError(t, err)
	assert.True(t, isAES(ticket.key.KeyType))
	token, _, err := ticket.initialToken()
	require.NoError(t, err)
	var received spnego.KRB5Token
	require.NoError(t, received.Unmarshal(token))
	keys, err := libkeytab.Load("services.keytab")
	require.NoError(t, err)
	request := &received.APReq
	require.NoError(t, request.Ticket.DecryptEncPart(keys, nil))
	opened := request.Ticket.DecryptedEncPart
	require.NoError(t, request.DecryptAuthenticator(opened.Key))
	assert.Equal(t, services[realm]+"@"+realm, principal{request.Ticket.SName, request.Ticket.Realm}.String())
	assert.Equal(t, user, principal{opened.CName, opened.CRealm}.String())
	assert.Equal(t, user, principal{request.Authenticator.CName, request.Authenticator.CRealm}.String())
}
