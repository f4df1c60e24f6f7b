package kerberos

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/types"
)

// enctype is a kind of key, which Kerberos calls an encryption type.
type enctype struct {
	id      int32
	keySize int
	// names are the words that stand for it in krb5.conf. The first is its family's.
	names []string
}

// enctypes are those that Bobbin has, in MIT's order of preference. It lacks Camellia, which Java
// lacks too, and single DES, which MIT has dropped.
var enctypes = []enctype{
	{etypeID.AES256_CTS_HMAC_SHA1_96, 32, []string{"aes", "aes256-cts-hmac-sha1-96", "aes256-cts", "aes256-sha1"}},
	{etypeID.AES128_CTS_HMAC_SHA1_96, 16, []string{"aes", "aes128-cts-hmac-sha1-96", "aes128-cts", "aes128-sha1"}},
	{etypeID.AES256_CTS_HMAC_SHA384_192, 32, []string{"aes", "aes256-cts-hmac-sha384-192", "aes256-sha2"}},
	{etypeID.AES128_CTS_HMAC_SHA256_128, 16, []string{"aes", "aes128-cts-hmac-sha256-128", "aes128-sha2"}},
	{etypeID.DES3_CBC_SHA1_KD, 24, []string{"des3", "des3-cbc-sha1", "des3-hmac-sha1", "des3-cbc-sha1-kd"}},
	{etypeID.RC4_HMAC, 16, []string{"rc4", "arcfour-hmac", "rc4-hmac", "arcfour-hmac-md5"}},
}

// isUsable reports whether a key is of a type that Bobbin has, and of that type's size.
func isUsable(key types.EncryptionKey) bool {
	return slices.ContainsFunc(enctypes, func(e enctype) bool { return e.id == key.KeyType && e.keySize == len(key.KeyValue) })
}

func isAES(id int32) bool { return slices.Contains(parseEnctypes("aes"), id) }

// parseEnctypes reads a list of types, families and DEFAULT. A minus sign takes out what came
// before. Like MIT, it passes over a name that it does not know.
func parseEnctypes(list string) []int32 {
	var ids []int32
	for word := range strings.FieldsFuncSeq(strings.ToLower(list), func(r rune) bool { return strings.ContainsRune(" \t\r\n,", r) }) {
		name, removes := strings.CutPrefix(strings.TrimPrefix(word, "+"), "-")
		for _, e := range enctypes {
			switch {
			case name != "default" && !slices.Contains(e.names, name):
			case removes:
				ids = slices.DeleteFunc(ids, func(id int32) bool { return id == e.id })
			case !slices.Contains(ids, e.id):
				ids = append(ids, e.id)
			}
		}
	}
	return ids
}

func (s settings) enctypes(name string) []int32 {
	return parseEnctypes(cmp.Or(s.value("libdefaults", name), s.value("libdefaults", "permitted_enctypes"), "DEFAULT"))
}

// loginEnctypes returns the types of key with which a keytab may log in.
func (s settings) loginEnctypes() []int32 { return s.enctypes("default_tkt_enctypes") }

// sessionEnctypes returns the types of key to ask for in a ticket. AES comes first, and is there
// even if the settings name only weaker types, because RPC is protected with nothing else.
func (s settings) sessionEnctypes() []int32 {
	allowed := s.enctypes("default_tgs_enctypes")
	if !slices.ContainsFunc(allowed, isAES) {
		return append(parseEnctypes("aes"), allowed...)
	}
	return preferring(allowed, isAES)
}

// preferring returns ids with the preferred ones moved to the front.
func preferring(ids []int32, isPreferred func(int32) bool) []int32 {
	var preferred, rest []int32
	for _, id := range ids {
		if isPreferred(id) {
			preferred = append(preferred, id)
		} else {
			rest = append(rest, id)
		}
	}
	return append(preferred, rest...)
}
