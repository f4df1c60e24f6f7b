package kerberos

import (
	"context"
	"net"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func settingsOf(t *testing.T, text string) settings {
	s, err := loadSettings(text)
	require.NoError(t, err)
	return s
}

func TestEnctypeLists(t *testing.T) {
	for list, want := range map[string][]int32{
		"aes256-cts-hmac-sha1-96,aes128-cts":     {18, 17},
		"AES128-SHA2, camellia des-cbc-crc\trc4": {19, 23},
		"DEFAULT -des3 -rc4 -aes128-cts":         {18, 20, 19},
		"rc4-hmac +aes":                          {23, 18, 17, 20, 19},
		"aes -aes des3-cbc-sha1":                 {16},
		"camellia256-cts-cmac":                   nil,
	} {
		assert.Equal(t, want, parseEnctypes(list), list)
	}
	s := settingsOf(t, "[libdefaults]\npermitted_enctypes = rc4 aes128-cts")
	assert.Equal(t, []int32{23, 17}, s.loginEnctypes())
	assert.Equal(t, []int32{17, 23}, s.sessionEnctypes())
	assert.Equal(t, []int32{18, 17, 20, 19, 23}, settingsOf(t, "[libdefaults]\ndefault_tgs_enctypes = rc4").sessionEnctypes())
}

func TestBooleans(t *testing.T) {
	for word, want := range map[string]bool{"on": true, "Y": true, "t": true, "1": true, "yes # why": true, "off": false, "nil": false, "0": false, "perhaps": false} {
		assert.Equal(t, want, settingsOf(t, "[libdefaults]\nb = "+word).isOn("a", "b"), word)
	}
}

func TestRealmOfAHost(t *testing.T) {
	s := settingsOf(t, "[domain_realm]\none.a.test = HOST\n.a.test = DOT\na.test = BARE\nb.test = B\nb.test = LATER")
	for host, want := range map[string]string{
		"ONE.a.test.": "HOST", "two.a.test": "DOT", "x.y.a.test": "DOT", "a.test": "BARE", "x.b.test": "B", "xb.test": "", "": "", "..": "",
	} {
		assert.Equal(t, want, s.realmOf(host), host)
	}
}

func TestPathParameters(t *testing.T) {
	s := settingsOf(t, "[libdefaults]\na = DIR:%{TEMP}/%{uid}-%{euid}%{null}%\nb = %{LIBDIR}/%{uid}")
	path, err := s.path("a", "")
	require.NoError(t, err)
	assert.Equal(t, "DIR:"+os.TempDir()+"/"+strconv.Itoa(os.Getuid())+"-"+strconv.Itoa(os.Geteuid())+"%", path)
	_, err = s.path("b", "")
	assert.ErrorContains(t, err, "b in krb5.conf: the value of %{LIBDIR} is not known")
}

func TestKDCAddresses(t *testing.T) {
	s := settingsOf(t, `[libdefaults]
		udp_preference_limit = 100
		[realms]
		A = {
			kdc = one # the first
			kdc = tcp/[::1]:750
			kdc = https://proxy/KdcProxy
			kdc = udp/[::2]
			kdc = tcp/::3
		}
		B = {
			kdc = https://proxy/KdcProxy
		}`)
	udp, tcp := []kdcAddress{{"udp", "one:88"}, {"udp", "[::2]:88"}}, []kdcAddress{{"tcp", "one:88"}, {"tcp", "[::1]:750"}, {"tcp", "[::3]:88"}}
	for size, want := range map[int][]kdcAddress{100: append(udp, tcp...), 101: append(tcp, udp...)} {
		found, err := s.kdcs(t.Context(), "A", size)
		require.NoError(t, err)
		assert.Equal(t, want, found)
	}
	_, err := s.kdcs(t.Context(), "B", 1)
	assert.ErrorContains(t, err, "needs a kdc that takes TCP or UDP")
}

func TestKDCsInDNS(t *testing.T) {
	original := lookupSRV
	t.Cleanup(func() { lookupSRV = original })
	lookupSRV = func(_ context.Context, _, network, name string) (string, []*net.SRV, error) {
		if name == "LISTED." {
			return "", []*net.SRV{{Target: map[string]string{"tcp": "kdc.", "udp": "."}[network], Port: 750}}, nil
		}
		return "", nil, &net.DNSError{IsNotFound: name == "UNLISTED."}
	}
	s := settingsOf(t, "[libdefaults]")
	found, err := s.kdcs(t.Context(), "LISTED", 1)
	require.NoError(t, err)
	assert.Equal(t, []kdcAddress{{"tcp", "kdc.:750"}}, found)
	_, err = s.kdcs(t.Context(), "UNLISTED", 1)
	assert.EqualError(t, err, "krb5.conf names no kdc for the realm UNLISTED, and DNS has none")
	_, err = s.kdcs(t.Context(), "SILENT", 1)
	assert.ErrorIs(t, err, ErrNoKDC)

	s = settingsOf(t, "[libdefaults]\ndns_fallback = no")
	s.Absent = []string{"/conf.d"}
	_, err = s.kdcs(t.Context(), "LISTED", 1)
	assert.ErrorContains(t, err, "names no kdc for the realm LISTED (/conf.d does not exist")
}
