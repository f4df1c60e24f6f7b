//go:build yarnsecure && linux

package kerberos

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each case first shows that MIT's kinit accepts it.
func TestSecureWhatWorksWithKinitWorks(t *testing.T) {
	r := startRealms(t)
	t.Run("settings", r.settings)
	t.Run("keytabs", r.keytabs)
	t.Run("caches", r.caches)
	t.Run("collections", r.collections)
	t.Run("other realms", r.otherRealms)
	t.Run("a wrong clock", r.wrongClock)
	t.Run("advice", r.advice)
}

// assertEveryLogin logs alice in from kinit's cache, from her keytab, and as a master would.
func assertEveryLogin(t *testing.T, realm string) {
	t.Helper()
	run(t, "kinit -kt alice.keytab alice")
	assertAdmitted(t, &Client{}, realm, "alice@HOME")
	here := &Client{Keytab: "alice.keytab", Principal: "alice"}
	assertAdmitted(t, here, realm, "alice@HOME")
	keys, err := here.OwnKeytab()
	require.NoError(t, err)
	text, err := here.PortableSettings()
	require.NoError(t, err)
	assertAdmitted(t, &Client{KeytabData: keys, Settings: text}, realm, "alice@HOME")
}

func (r realms) settings(t *testing.T) {
	const home, wrong = "[libdefaults]\ndefault_realm = HOME\n", "[libdefaults]\ndefault_realm = WRONG\n"
	with := func(lines string) []string { return []string{standardSettings + lines} }
	realm := func(lines string) []string { return []string{home + "[realms]\nHOME = {\n" + lines + "\n}\n"} }
	r.write(t, "conf.d/10-realm.conf", standardSettings)
	r.write(t, "conf.d/05-old.conf.rpmsave", wrong)
	r.write(t, "conf.d/20_late", wrong)
	for name, files := range map[string][]string{
		"nested blocks":       realm("auth_to_local_names = {\na = b\nkdc = {\n}\n}\nkdc = $KDC"),
		"a brace on its own":  {home + "[realms]\nHOME =\n{\nkdc = $KDC\n}"},
		"quotes":              {"[libdefaults]\ndefault_realm = \"HO\\ME\" x\n[realms]\nHOME = {\nkdc = \"$KDC\"\n}"},
		"comments and CRLF":   {"words\r\n[libdefaults] \r\n ; a\r\n\t# b\r\ndefault_realm=HOME\r\n[realms]\r\nHOME={\r\nkdc=$KDC\r\n} # c\r\n"},
		"an indented start":   {" " + wrong + standardSettings},
		"repeats":             with(wrong + "[realms]\nHOME = {\nadmin_server = x\n}"),
		"include":             {"include conf.d/10-realm.conf\n" + wrong},
		"includedir":          {"includedir conf.d\n"},
		"a list of files":     {home, wrong + standardSettings},
		"a final section":     {"[libdefaults]*\n" + standardSettings, "[libdefaults]\npermitted_enctypes = des3"},
		"booleans":            with("forwardable = on\nproxiable = nil\ncanonicalize = Y\nrdns = Off\nnoaddresses = 1"),
		"durations":           with("ticket_lifetime = 1d 2h\nrenew_lifetime = 2-03:04:05\nclockskew = 5m"),
		"commas":              with("default_tkt_enctypes = aes256-cts,aes128-cts\ndefault_tgs_enctypes = aes256-cts, aes128-cts"),
		"families":            with("permitted_enctypes = DEFAULT -aes -camellia +AES256-cts"),
		"types that we lack":  with("permitted_enctypes = des-cbc-crc future aes256-cts camellia"),
		"SHA-2 keys":          with("default_tkt_enctypes = aes256-sha2 aes128-sha2 aes256-cts"),
		"an RC4 key":          with("default_tkt_enctypes = rc4-hmac aes256-cts"),
		"TCP first":           with("udp_preference_limit = 1"),
		"an address in IPv6":  realm("kdc = [::ffff:127.0.0.1]:$PORT"),
		"a KDC that is down":  realm("kdc = 127.0.0.2:$PORT\nkdc = $KDC"),
		"a KDC that is mute":  realm("kdc = " + kdcThatSends(t, nil) + "\nkdc = $KDC\n}\n[libdefaults]\nudp_preference_limit = 1\nx = {"),
		"a domain's realm":    with("[domain_realm]\nhome.test = HOME\n.test = WRONG"),
		"other people's keys": with("[plugins]\nx = {\ndisable = y\n}\n[appdefaults]\npam = {\ndebug = perhaps\n}"),
	} {
		t.Run(name, func(t *testing.T) {
			r.configure(t, files...)
			assertEveryLogin(t, "HOME")
			run(t, "kvno "+services["HOME"])
		})
	}
}

func (r realms) keytabs(t *testing.T) {
	for name, requests := range map[string][]string{
		"versions":   {"ktadd -k $U.keytab $U", "ktadd -k $U.keytab $U", "ktadd -k $U.keytab $U"},
		"holes":      {"ktadd -k $U.keytab $U", "ktadd -k $U.keytab $U", "ktremove -k $U.keytab $U old", "ktadd -k $U.keytab -e aes128-cts:normal $U"},
		"wide":       {"modprinc -kvno 254 $U", "ktadd -k $U.keytab $U", "ktadd -k $U.keytab $U", "ktadd -k $U.keytab $U"},
		"shared":     {"ktadd -k $U.keytab -norandkey bob", "ktadd -k $U.keytab $U"},
		"camellia":   {"ktadd -k $U.keytab -e camellia128-cts:normal,aes128-cts:normal $U"},
		"sha2":       {"ktadd -k $U.keytab -e aes256-sha2:normal $U"},
		"rc4":        {"ktadd -k $U.keytab -e rc4-hmac:normal $U"},
		"renumbered": {"ktadd -k $U.keytab $U", "modprinc -kvno 9 $U"},
		`a\@corp`:    {"ktadd -k $U.keytab $U"},
	} {
		t.Run(name, func(t *testing.T) {
			admin(t, "HOME", "addprinc -randkey "+name)
			for _, request := range requests {
				admin(t, "HOME", os.Expand(request, func(string) string { return name }))
			}
			for _, preauthentication := range []string{"-", "+"} {
				admin(t, "HOME", "modprinc "+preauthentication+"requires_preauth "+name)
				run(t, "kinit -kt WRFILE:"+name+".keytab "+name)
				c := &Client{Keytab: "WRFILE:" + name + ".keytab", Principal: name}
				assertAdmitted(t, c, "HOME", name+"@HOME")
				own, err := c.OwnKeytab()
				require.NoError(t, err)
				run(t, "kinit -kt "+writeFile(t, own)+" "+name)
			}
		})
	}
}

func (r realms) caches(t *testing.T) {
	const kinit = "kinit -kt alice.keytab alice"
	for name, test := range map[string]struct {
		settings string
		commands []string
	}{
		"version 1":             {"ccache_type = 1", []string{kinit}},
		"version 2":             {"ccache_type = 2", []string{kinit}},
		"version 3":             {"ccache_type = 3", []string{kinit}},
		"renewed":               {"", []string{kinit + " -r 2d", "kinit -R"}},
		"bound to an address":   {"extra_addresses = 127.0.0.1", []string{kinit + " -a"}},
		"with services":         {"", []string{kinit, "kvno " + services["HOME"] + " " + services["NEAR"] + "@NEAR"}},
		"only for the service":  {"", []string{kinit + " -S " + services["HOME"]}},
		"a name with parameter": {"default_ccache_name = FILE:cache-%{uid}-%{username}", []string{kinit}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KRB5CCNAME", "")
			require.NoError(t, os.Unsetenv("KRB5CCNAME"))
			r.configure(t, standardSettings+test.settings+"\ndefault_ccache_name = cache")
			run(t, test.commands...)
			assertAdmitted(t, &Client{}, "HOME", "alice@HOME")
			run(t, "kdestroy")
			_, _, err := new(Client).Name()
			assert.ErrorContains(t, err, "no Kerberos ticket")
		})
	}
}

func (r realms) collections(t *testing.T) {
	r.configure(t, standardSettings+"kcm_socket = "+startKCM(t))
	unique := "bobbin-test-" + rand.Text()
	for _, name := range []string{"DIR:" + filepath.Join(t.TempDir(), "caches"), "KCM:", "KEYRING:user:" + unique, "KEYRING:session:" + unique, "KEYRING:" + unique} {
		t.Run(name[:3], func(t *testing.T) {
			t.Setenv("KRB5CCNAME", name)
			t.Cleanup(func() { removeKeyrings(t, unique) })
			_, _, err := new(Client).Name()
			assert.ErrorContains(t, err, "no Kerberos ticket")
			run(t, "kinit -kt alice.keytab alice", "kinit -kt bob.keytab bob")
			assertAdmitted(t, &Client{}, "HOME", "bob@HOME")
			assertAdmitted(t, &Client{Principal: "alice"}, "HOME", "alice@HOME")
			run(t, "kswitch -p alice")
			assertAdmitted(t, &Client{}, "HOME", "alice@HOME")
		})
	}
	// The account has only one persistent collection, so this keeps to a cache of its own within it.
	t.Setenv("KRB5CCNAME", fmt.Sprintf("KEYRING:persistent:%d:%s", os.Geteuid(), unique))
	run(t, "kinit -c "+os.Getenv("KRB5CCNAME")+" -kt bob.keytab bob")
	defer run(t, "kdestroy")
	assertAdmitted(t, &Client{}, "HOME", "bob@HOME")
}

func (r realms) otherRealms(t *testing.T) {
	for name, test := range map[string]struct{ realm, settings string }{
		"by referral":     {"NEAR", ""},
		"by domain_realm": {"NEAR", "[domain_realm]\n.near.test = NEAR"},
		"by capaths":      {"FAR", "[domain_realm]\nfar.test = FAR\n[capaths]\nHOME = {\nFAR = NEAR\n}"},
		"by the KDC's":    {"FAR", "[domain_realm]\nfar.test = FAR"},
	} {
		t.Run(name, func(t *testing.T) {
			r.configure(t, standardSettings+test.settings)
			assertEveryLogin(t, test.realm)
			run(t, "kvno -S HTTP "+filepath.Base(services[test.realm]))
			assertAdmitted(t, &Client{}, test.realm, "alice@HOME")
		})
	}
	t.Run("in the default realm, as Java has it", func(t *testing.T) {
		r.configure(t, "[libdefaults]\ndefault_realm = FAR", standardSettings)
		assertAdmitted(t, &Client{Keytab: "alice.keytab"}, "FAR", "alice@HOME")
	})
}

// kinit notes how far the KDC's clock is ahead, in bytes 8 to 12 of a cache.
func (r realms) wrongClock(t *testing.T) {
	run(t, "kinit -kt alice.keytab alice")
	file, err := os.ReadFile("cache")
	require.NoError(t, err)
	copy(file[8:], []byte{0, 0, 0x0e, 0x10})
	t.Setenv("KRB5CCNAME", writeFile(t, file))
	anHourAgo := time.Now().Add(-time.Hour)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(anHourAgo))
		assertAdmitted(t, &Client{}, "HOME", "alice@HOME")
		_, err := (&Client{Keytab: "bob.keytab"}).Ticket(t.Context(), services["HOME"])
		assert.ErrorContains(t, err, "clock is too far from the KDC's")
	})
}

func (r realms) advice(t *testing.T) {
	for user, test := range map[string]struct{ types, then, want string }{
		"stale":   {"aes256-cts", "cpw -randkey", "is out of date"},
		"gone":    {"aes256-cts", "delprinc", "the KDC does not know gone@HOME"},
		"locked":  {"aes256-cts", "modprinc -allow_tix", "is locked"},
		"unusual": {"camellia256-cts", "getprinc", "export it with AES keys"},
	} {
		for _, preauthentication := range []string{"-", "+"} {
			_ = command("kadmin.local -p admin -r HOME delprinc " + user).Run()
			keys := filepath.Join(t.TempDir(), "keytab")
			admin(t, "HOME", "addprinc -randkey "+preauthentication+"requires_preauth "+user, "ktadd -k "+keys+" -e "+test.types+":normal "+user, test.then+" "+user)
			_, err := (&Client{Keytab: keys}).Ticket(t.Context(), services["HOME"])
			assert.ErrorContains(t, err, test.want)
		}
	}
	_, err := (&Client{Keytab: "bob.keytab"}).Ticket(t.Context(), "HTTP/nowhere.test")
	assert.ErrorIs(t, err, ErrUnknownService)

	r.configure(t, standardSettings+"default_tkt_enctypes = camellia aes")
	admin(t, "HOME", "setstr krbtgt/HOME session_enctypes camellia,aes")
	run(t, "kinit -kt alice.keytab alice")
	_, _, err = new(Client).Name()
	assert.ErrorContains(t, err, "put aes first in default_tkt_enctypes")
}
