package kerberos

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests need no KDC. Those that compare with MIT's kinit have the tag yarnsecure.

func writeFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// useRealm makes TEST the default realm, with more lines of libdefaults.
func useRealm(t *testing.T, lines ...string) {
	included := writeFile(t, []byte("[libdefaults]\n default_realm = TEST\n dns_lookup_kdc = false\n"+strings.Join(lines, "\n")))
	t.Setenv("KRB5_CONFIG", filepath.Join(t.TempDir(), "absent")+string(os.PathListSeparator)+writeFile(t, []byte("include "+included)))
}

func named(text string) principal {
	name, realm := types.ParseSPNString(text)
	return principal{name, realm}
}

// keyOf returns an AES key that is filled with its version's last byte.
func keyOf(owner string, version uint32) keytabEntry {
	key := types.EncryptionKey{KeyType: 17, KeyValue: bytes.Repeat([]byte{byte(version)}, 16)}
	return keytabEntry{owner: named(owner), written: time.Unix(1000, 0), version: version, key: key}
}

var twoUsers = keytab{keyOf("first@TEST", 1), keyOf("etl/gateway@TEST", 300), keyOf("etl/gateway@FAR", 1)}

// cacheFile returns a cache of version 3 or 4, with a note of MIT's and then a ticket for each end.
func cacheFile(t testing.TB, version byte, owner string, offset int32, ends ...time.Time) []byte {
	number := binary.BigEndian.AppendUint32
	name := func(text string) []byte {
		p := named(text)
		data := appendSized32(number(number(nil, 1), uint32(len(p.name.NameString))), []byte(p.realm))
		for _, component := range p.name.NameString {
			data = appendSized32(data, []byte(component))
		}
		return data
	}
	entry := func(service string, end time.Time, ticket []byte) []byte {
		data := slices.Concat(name(owner), name(service), bytes.Repeat([]byte{0, 17}, 5-int(version)))
		data = number(append(appendSized32(data, make([]byte, 16)), make([]byte, 8)...), uint32(end.Unix()))
		return number(appendSized32(append(data, make([]byte, 17)...), ticket), 0)
	}
	file := []byte{5, version}
	if version == 4 {
		file = appendSized16(file, appendSized16([]byte{0, 1}, number(number(nil, uint32(offset)), 0)))
	}
	file = slices.Concat(file, name(owner), entry("krb5_ccache_conf_data/fast_avail@X-CACHECONF:", time.Unix(0, 0), []byte("yes")))
	ticket, err := (&messages.Ticket{TktVNO: 5, Realm: "TEST", SName: grantingName("TEST")}).Marshal()
	require.NoError(t, err)
	for _, end := range ends {
		file = append(file, entry("krbtgt/TEST@TEST", end, ticket)...)
	}
	return file
}

func inHours(hours time.Duration) time.Time {
	return time.Unix(time.Now().Add(hours*time.Hour).Unix(), 0)
}

func nameOf(t *testing.T, c *Client) string {
	name, _, err := c.Name()
	require.NoError(t, err)
	return name
}

func TestKeytabNamesThePrincipal(t *testing.T) {
	useRealm(t)
	path := writeFile(t, twoUsers.marshal())
	for wanted, want := range map[string]string{"": "first@TEST", "etl/gateway": "etl/gateway@TEST", "etl/gateway@FAR": "etl/gateway@FAR"} {
		for _, prefix := range []string{"", "FILE:", "WRFILE:"} {
			assert.Equal(t, want, nameOf(t, &Client{Keytab: prefix + path, Principal: wanted}))
		}
	}
}

func TestKeytabsWithHolesAndOddKeys(t *testing.T) {
	unknown := keyOf("user@TEST", 300)
	unknown.key.KeyType = -135
	short := keytab{keyOf("user@TEST", 7)}.marshal()
	short = appendSized32(nil, short[6:len(short)-4]) // as old tools write it, with one byte of version
	hole := []byte{0xff, 0xff, 0xff, 0xfd, 1, 2, 3}
	keys, err := parseKeytab(slices.Concat(keytab{unknown, keyOf("user@TEST", 300)}.marshal(), hole, short, make([]byte, 9)))
	require.NoError(t, err)
	assert.Equal(t, keytab{unknown, keyOf("user@TEST", 300), keyOf("user@TEST", 7)}, keys)
}

func TestTheLatestKeyIsChosenByVersion(t *testing.T) {
	copiedLater := keyOf("user@TEST", 2)
	copiedLater.written = time.Unix(2000, 0)
	for want, keys := range map[byte]keytab{
		3: {keyOf("user@TEST", 3), copiedLater},
		2: {keyOf("user@TEST", 255), copiedLater},
		1: {keyOf("user@TEST", 255), keyOf("user@TEST", 257), keyOf("user@TEST", 256)},
	} {
		key, _ := keys.key(17)
		assert.Equal(t, want, key.KeyValue[0])
	}
}

func TestALoginMovesToAnotherMachineWithOnlyItsOwnKeys(t *testing.T) {
	useRealm(t, "default_ccache_name = /here", "[realms]", "TEST = {", "kdc = one", "admin_server = two", "}", "[logging]", "kdc = /log")
	here := &Client{Keytab: writeFile(t, twoUsers.marshal()), Principal: "etl/gateway"}
	keys, err := here.OwnKeytab()
	require.NoError(t, err)
	assert.Equal(t, twoUsers[1:2].marshal(), keys)
	text, err := here.PortableSettings()
	require.NoError(t, err)
	assert.Equal(t, "[libdefaults]\n default_realm = \"TEST\"\n dns_lookup_kdc = \"false\"\n[realms]\n TEST = {\n kdc = \"one\"\n }\n", text)

	t.Setenv("KRB5_CONFIG", filepath.Join(t.TempDir(), "absent"))
	assert.Equal(t, "etl/gateway@TEST", nameOf(t, &Client{KeytabData: keys, Settings: text}))
}

func TestTicketEnd(t *testing.T) {
	useRealm(t)
	past, future := inHours(-1), inHours(1)
	for name, test := range map[string]struct {
		file []byte
		want time.Time
	}{
		"version 3":            {cacheFile(t, 3, "user@TEST", 0, future), future},
		"an old ticket first":  {cacheFile(t, 4, "user@TEST", 0, past, future), future},
		"a half-written entry": {append(cacheFile(t, 4, "user@TEST", 0, future), 0, 0, 0, 1, 0), future},
		"a KDC that is behind": {cacheFile(t, 4, "user@TEST", -7200, past), past.Add(2 * time.Hour)},
	} {
		t.Setenv("KRB5CCNAME", writeFile(t, test.file))
		end, err := new(Client).TicketEnd()
		require.NoError(t, err, name)
		assert.Equal(t, test.want, end, name)
	}
	end, err := (&Client{KeytabData: twoUsers.marshal()}).TicketEnd()
	require.NoError(t, err)
	assert.Zero(t, end)
}

func TestAFolderHasACacheForEachPrincipal(t *testing.T) {
	folder := t.TempDir()
	for name, content := range map[string][]byte{
		"primary": []byte("tktB\n"), "tkt0": nil,
		"tktA": cacheFile(t, 4, "a@TEST", 0, inHours(1)), "tktB": cacheFile(t, 4, "b@TEST", 0, inHours(1)),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	useRealm(t, "default_ccache_name = DIR:"+folder+"%{null}")
	t.Setenv("KRB5CCNAME", "")
	assert.Equal(t, "b@TEST", nameOf(t, &Client{}))
	assert.Equal(t, "a@TEST", nameOf(t, &Client{Principal: "a"}))
	_, _, err := (&Client{Principal: "c"}).Name()
	assert.ErrorContains(t, err, "belongs to b@TEST: run `kinit c@TEST`")
	t.Setenv("KRB5CCNAME", "DIR::"+filepath.Join(folder, "tktA"))
	assert.Equal(t, "a@TEST", nameOf(t, &Client{}))
}

func TestTheDefaultKeytabStandsInForATicket(t *testing.T) {
	useRealm(t, "default_client_keytab_name = FILE:"+writeFile(t, twoUsers.marshal()))
	for want, end := range map[string]time.Time{"user@TEST": inHours(1), "first@TEST": inHours(-1)} {
		t.Setenv("KRB5CCNAME", writeFile(t, cacheFile(t, 4, "user@TEST", 0, end)))
		assert.Equal(t, want, nameOf(t, &Client{}))
		keys, err := new(Client).OwnKeytab()
		require.NoError(t, err)
		assert.Nil(t, keys, "a keytab that the user did not name stays on this machine")
	}
}

func TestUnusableCredentialsSayWhatToDo(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	useRealm(t, "kcm_socket = "+absent, "default_client_keytab_name = "+absent)
	for cache, want := range map[string]string{
		"API:1234":        "not API: set KRB5CCNAME to FILE:",
		"KCM:":            "the KCM server is not running",
		"FILE:" + absent:  "no Kerberos ticket: run `kinit",
		"DIR:" + absent:   "no Kerberos ticket: run `kinit",
		writeFile(t, nil): "is damaged: run kinit",
		writeFile(t, []byte{5, 4, 0, 12, 0, 1, 0, 8}):           "is damaged: run kinit",
		writeFile(t, cacheFile(t, 4, "a@TEST", 0)):              "holds no ticket-granting ticket",
		writeFile(t, cacheFile(t, 4, "a@TEST", 0, inHours(-1))): "expired at",
	} {
		t.Setenv("KRB5CCNAME", cache)
		_, _, err := new(Client).Name()
		assert.ErrorContains(t, err, want)
	}

	whole := twoUsers[:1].marshal()
	path := writeFile(t, whole[:len(whole)-9])
	_, _, err := (&Client{Keytab: path}).Name()
	assert.EqualError(t, err, path+" is not a keytab, or is damaged: check it with `klist -k`")

	t.Setenv("KRB5_CONFIG", absent)
	_, _, err = new(Client).Name()
	assert.ErrorContains(t, err, "set KRB5_CONFIG")
}

func FuzzKeytabReadsBackTheSame(f *testing.F) {
	f.Add(twoUsers.marshal())
	f.Add([]byte{5, 1, 0, 0, 0, 0x80})
	f.Fuzz(func(t *testing.T, data []byte) {
		if keys, err := parseKeytab(data); err == nil {
			again, err := parseKeytab(keys.marshal())
			require.NoError(t, err)
			assert.Equal(t, keys, again)
		}
	})
}

func FuzzCacheYieldsOnlyTicketsThatCanBePresented(f *testing.F) {
	f.Add(cacheFile(f, 3, "user@TEST", 0, inHours(1)))
	f.Add(cacheFile(f, 4, "user@TEST", 5, inHours(1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		found, _ := parseCache(data)
		for _, ticket := range found.tickets {
			assert.True(t, ticket.user.equal(found.owner))
			if isUsable(ticket.key) {
				header, err := Ticket{credential: ticket}.Negotiate()
				assert.True(t, err != nil || strings.HasPrefix(header, "Negotiate YI"), header)
			}
		}
	})
}
