package sasl

import (
	"cmp"
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// DigestMD5 logs in with a shared password. Fill in the exported fields, and use it once.
type DigestMD5 struct {
	Username, Password string
	// URI names the service, as protocol/server.
	URI         string
	Protections []Protection
	// PreferRC4 picks that cipher for Privacy, if it is offered. It is many times as fast as 3DES.
	PreferRC4 bool

	cipher      string // empty unless the protection is Privacy
	clientNonce string
	protection  Protection
	sessionKey  []byte
	maxPayload  int
	serverProof string // what the server must answer; set by the first step
	proved      bool
}

// qops holds DIGEST-MD5's word for each Protection.
var qops = []string{"auth", "auth-int", "auth-conf"}

// Step implements Mechanism.
func (d *DigestMD5) Step(challenge []byte) ([]byte, error) {
	if len(challenge) == 0 && d.serverProof == "" {
		return nil, nil // the server speaks first
	}
	directives, err := parseDirectives(string(challenge))
	if err != nil {
		return nil, err
	}
	if d.serverProof == "" {
		return d.respond(directives)
	}
	if d.proved = subtle.ConstantTimeCompare([]byte(directives["rspauth"]), []byte(d.serverProof)) == 1; !d.proved {
		return nil, errUnproved
	}
	return nil, nil
}

var errUnproved = errors.New("the server did not prove that it knows the token")

// Finish implements Mechanism.
func (d *DigestMD5) Finish() (Layer, error) {
	switch {
	case !d.proved:
		return nil, errUnproved
	case d.protection == Authentication:
		return nil, nil
	}
	return &digestLayer{
		send:       newDirection(d.sessionKey, "client-to-server", d.cipher),
		receive:    newDirection(d.sessionKey, "server-to-client", d.cipher),
		maxPayload: d.maxPayload,
	}, nil
}

func (d *DigestMD5) respond(challenge map[string]string) ([]byte, error) {
	nonce, realm := challenge["nonce"], challenge["realm"]
	if nonce == "" || challenge["algorithm"] != "md5-sess" {
		return nil, errors.New("the DIGEST-MD5 challenge lacks a nonce or the algorithm md5-sess")
	}
	if err := d.negotiate(challenge); err != nil {
		return nil, err
	}
	if d.clientNonce == "" {
		d.clientNonce = rand.Text()
	}
	d.sessionKey = md5Of(string(md5Of(d.Username, realm, d.Password)), nonce, d.clientNonce)
	d.serverProof = d.proof("", nonce)

	response := fmt.Sprintf("username=%s,realm=%s,nonce=%s,cnonce=%s,nc=00000001,qop=%s,digest-uri=%s,response=%s",
		quote(d.Username), quote(realm), quote(nonce), quote(d.clientNonce), qops[d.protection], quote(d.URI), d.proof("AUTHENTICATE", nonce))
	if challenge["charset"] == "utf-8" {
		response += ",charset=utf-8"
	}
	if d.protection == Privacy {
		response += ",cipher=" + quote(d.cipher)
	}
	return []byte(response), nil
}

func (d *DigestMD5) negotiate(challenge map[string]string) (err error) {
	// 3DES is the one cipher that the RFC requires, and the first that Java offers.
	cipher, ciphers := tripleDES, splitList(challenge["cipher"])
	if d.PreferRC4 && slices.Contains(ciphers, rc4Name) {
		cipher = rc4Name
	}
	hasCipher := slices.Contains(ciphers, cipher)
	var offered []Protection
	for _, qop := range splitList(cmp.Or(challenge["qop"], "auth")) {
		if protection := Protection(slices.Index(qops, qop)); protection >= 0 && (protection != Privacy || hasCipher) {
			offered = append(offered, protection)
		}
	}
	if d.protection, err = Choose(d.Protections, offered); err != nil {
		return err
	}
	if d.protection == Privacy {
		d.cipher = cipher
	}
	buffer, err := strconv.Atoi(cmp.Or(challenge["maxbuf"], strconv.Itoa(MaxBuffer)))
	if err != nil {
		return fmt.Errorf("the DIGEST-MD5 challenge has a bad maxbuf: %w", err)
	}
	d.maxPayload, err = PayloadLimit(buffer)
	return err
}

// proof is the client's response with the method AUTHENTICATE, and the server's with none.
func (d *DigestMD5) proof(method, nonce string) string {
	request := []string{method, d.URI}
	if d.protection != Authentication {
		request = append(request, strings.Repeat("0", 32))
	}
	return hex.EncodeToString(md5Of(hex.EncodeToString(d.sessionKey), nonce, "00000001", d.clientNonce,
		qops[d.protection], hex.EncodeToString(md5Of(request...))))
}

func md5Of(parts ...string) []byte {
	sum := md5.Sum([]byte(strings.Join(parts, ":")))
	return sum[:]
}

func quote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

const separators = ", \t\r\n"

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

// parseDirectives reads name=value pairs between commas. Of several realms, the first counts.
func parseDirectives(text string) (map[string]string, error) {
	const limit = 2048 // RFC 2831, section 2.1.1
	if len(text) > limit {
		return nil, fmt.Errorf("the DIGEST-MD5 challenge has %d bytes; the limit is %d", len(text), limit)
	}
	directives := make(map[string]string)
	for text = strings.TrimLeft(text, separators); text != ""; text = strings.TrimLeft(text, separators) {
		name, rest, hasValue := strings.Cut(text, "=")
		value, rest, closed := cutValue(strings.TrimSpace(rest))
		if !hasValue || !closed {
			return nil, errors.New("the DIGEST-MD5 challenge is malformed")
		}
		name, text = strings.ToLower(strings.TrimSpace(name)), rest
		if _, repeated := directives[name]; !repeated {
			directives[name] = value
		} else if name != "realm" {
			return nil, fmt.Errorf("the DIGEST-MD5 challenge repeats %q", name)
		}
	}
	return directives, nil
}

func cutValue(text string) (value, rest string, closed bool) {
	if !strings.HasPrefix(text, `"`) {
		value, rest, _ = strings.Cut(text, ",")
		return strings.TrimSpace(value), rest, true
	}
	var unquoted []byte
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return string(unquoted), text[i+1:], true
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		unquoted = append(unquoted, text[i])
	}
	return "", "", false
}
