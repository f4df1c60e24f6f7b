package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/kerberos/profile"
	"github.com/bobbin/bobbin/internal/lazyregexp"
)

const systemSettings = "/etc/krb5.conf"

// settings is what krb5.conf says. Only the settings that a login needs are ever interpreted, so
// the form of the others, such as lifetimes, cannot stop one.
type settings struct{ *profile.Profile }

// loadSettings reads text or, if that is empty, this machine's files.
func loadSettings(text string) (settings, error) {
	if text != "" {
		read, err := profile.Parse(text)
		return settings{read}, err
	}
	named := os.Getenv("KRB5_CONFIG")
	read, err := profile.Load(filepath.SplitList(cmp.Or(named, systemSettings))...)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case absent && named == "":
		// A realm whose KDCs are in DNS needs no file.
		return settings{&profile.Profile{Absent: []string{systemSettings}}}, nil
	case absent:
		return settings{}, fmt.Errorf("the cluster uses Kerberos, but %s does not exist: set KRB5_CONFIG to the realm's krb5.conf", named)
	case err != nil:
		return settings{}, fmt.Errorf("read the Kerberos settings: %w", err)
	}
	return settings{read}, nil
}

// portableDefaults are the settings of libdefaults that a login from a keytab reads.
var portableDefaults = []string{
	"default_realm", "default_tkt_enctypes", "default_tgs_enctypes", "permitted_enctypes",
	"dns_lookup_kdc", "dns_fallback", "udp_preference_limit",
}

// portable returns the settings that hold on any machine. It is never empty, which to a Client
// would mean that it should read its own machine's.
func (s settings) portable() string {
	return cmp.Or(s.Text(func(path []string) bool {
		switch path[0] {
		case "libdefaults":
			return len(path) == 2 && slices.Contains(portableDefaults, path[1])
		case "realms":
			return len(path) == 3 && path[2] == "kdc"
		}
		return path[0] == "domain_realm" || path[0] == "capaths"
	}), "[libdefaults]\n")
}

// value returns a setting's first value, or "".
func (s settings) value(path ...string) string {
	if values := s.Values(path...); len(values) > 0 {
		return values[0]
	}
	return ""
}

// word returns a setting that is one word.
func (s settings) word(path ...string) string { return firstWord(s.value(path...)) }

// firstWord drops a comment from the end of a value. MIT has no such comments, but people write
// them, and it puts up with many.
func firstWord(value string) string {
	if end := strings.IndexAny(value, " \t#;"); end >= 0 {
		return value[:end]
	}
	return value
}

// isOn reads the first of these settings of libdefaults that is present. With none, it is true.
func (s settings) isOn(names ...string) bool {
	for _, name := range names {
		if word := s.word("libdefaults", name); word != "" {
			return slices.Contains([]string{"y", "yes", "true", "t", "1", "on"}, strings.ToLower(word))
		}
	}
	return true
}

func (s settings) defaultRealm() string { return s.word("libdefaults", "default_realm") }

// realmOf returns the realm that domain_realm gives a host, or "". For a.b.c it tries a.b.c, .b.c,
// b.c, .c and c.
func (s settings) realmOf(host string) string {
	for name := strings.TrimSuffix(strings.ToLower(host), "."); name != ""; {
		if realm := s.word("domain_realm", name); realm != "" {
			return realm
		}
		if dot := strings.IndexByte(name, '.'); dot >= 0 {
			name = name[max(dot, 1):]
		} else {
			break
		}
	}
	return ""
}

// realmsBetween returns the realms that capaths puts on the way from one to another, in order.
func (s settings) realmsBetween(from, to string) []string {
	var between []string
	for _, value := range s.Values("capaths", from, to) {
		if realm := firstWord(value); realm != "." {
			between = append(between, realm)
		}
	}
	return between
}

var parameter = lazyregexp.New(`%\{[^}]*\}`)

// path returns a setting of libdefaults that names a file, with parameters such as %{uid} filled in.
func (s settings) path(name, fallback string) (path string, err error) {
	path = parameter().ReplaceAllStringFunc(cmp.Or(s.value("libdefaults", name), fallback), func(reference string) string {
		value, failure := parameterValue(reference)
		if failure != nil {
			err = fmt.Errorf("%s in krb5.conf: %w", name, failure)
		}
		return value
	})
	return path, err
}

func parameterValue(reference string) (string, error) {
	switch reference {
	case "%{uid}", "%{USERID}":
		return strconv.Itoa(os.Getuid()), nil
	case "%{euid}":
		return strconv.Itoa(os.Geteuid()), nil
	case "%{TEMP}":
		return os.TempDir(), nil
	case "%{null}":
		return "", nil
	case "%{username}":
		account, err := user.Current()
		if err != nil {
			return "", err
		}
		return account.Username, nil
	}
	return "", fmt.Errorf("the value of %s is not known: write it out", reference)
}

// absentNote returns an addition to an error that a missing file of settings may have caused.
func (s settings) absentNote() string {
	if len(s.Absent) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%s does not exist: set KRB5_CONFIG to the realm's whole krb5.conf)", s.Absent[0])
}
