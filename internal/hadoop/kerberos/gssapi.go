package kerberos

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/bobbin/bobbin/internal/hadoop/sasl"
)

// initialToken opens a GSS context (RFC 4121, section 4.1), under a fresh key of its own.
func (t Ticket) initialToken() ([]byte, types.Authenticator, error) {
	authenticator, err := newAuthenticator(t.user, time.Now().Add(t.offset))
	if err != nil {
		return nil, authenticator, err
	}
	authenticator.SeqNumber &= 1<<30 - 1 // Java reads it as a signed 32-bit number
	authenticator.SubKey = types.EncryptionKey{KeyType: t.key.KeyType, KeyValue: make([]byte, len(t.key.KeyValue))}
	rand.Read(authenticator.SubKey.KeyValue)

	// The "checksum" is the length of the channel bindings, 16 bytes for none, and the flags.
	checksum := make([]byte, 24)
	binary.LittleEndian.PutUint32(checksum, 16)
	binary.LittleEndian.PutUint32(checksum[20:],
		gssapi.ContextFlagMutual|gssapi.ContextFlagSequence|gssapi.ContextFlagConf|gssapi.ContextFlagInteg)
	authenticator.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: checksum}

	request, err := messages.NewAPReq(t.sealed, t.key, authenticator)
	if err != nil {
		return nil, authenticator, err
	}
	types.SetFlag(&request.APOptions, flags.APOptionMutualRequired)
	encoded, requestErr := request.Marshal()
	mechanism, mechanismErr := asn1.Marshal(gssapi.OIDKRB5.OID())
	token := asn1tools.AddASNAppTag(slices.Concat(mechanism, []byte{1, 0}, encoded), 0)
	return token, authenticator, errors.Join(requestErr, mechanismErr)
}

// Negotiate returns the Authorization header for one HTTP request.
func (t Ticket) Negotiate() (string, error) {
	token, _, err := t.initialToken()
	if err != nil {
		return "", err
	}
	offer := spnego.SPNEGOToken{Init: true, NegTokenInit: spnego.NegTokenInit{
		MechTypes:      []asn1.ObjectIdentifier{gssapi.OIDKRB5.OID()},
		MechTokenBytes: token,
	}}
	encoded, err := offer.Marshal()
	return "Negotiate " + base64.StdEncoding.EncodeToString(encoded), err
}

// Mechanism returns one run of SASL's GSSAPI mechanism (RFC 4752).
func (t Ticket) Mechanism(wanted []sasl.Protection) sasl.Mechanism {
	return &mechanism{ticket: t, wanted: wanted}
}

type mechanism struct {
	ticket Ticket
	wanted []sasl.Protection

	steps      int
	sent       types.Authenticator
	layer      *layer
	protection sasl.Protection
	agreed     bool
}

func (m *mechanism) Step(challenge []byte) (response []byte, err error) {
	switch m.steps++; {
	case m.steps == 1:
		response, m.sent, err = m.ticket.initialToken()
		return response, err
	case m.steps == 2:
		return nil, parse(m.verifyServer, challenge)
	case m.steps == 3 && m.layer != nil:
		return m.agreeProtection(challenge)
	}
	return nil, errors.New("the server sent a GSSAPI challenge out of turn")
}

func (m *mechanism) Finish() (sasl.Layer, error) {
	switch {
	case !m.agreed:
		return nil, errors.New("the server ended the Kerberos login before proving itself")
	case m.protection == sasl.Authentication:
		return nil, nil
	}
	return m.layer, nil
}

// verifyServer checks that the server could read our authenticator, which takes the service's key.
func (m *mechanism) verifyServer(token []byte) error {
	var answer spnego.KRB5Token
	if err := answer.Unmarshal(token); err != nil {
		return err
	}
	if !answer.IsAPRep() {
		return fmt.Errorf("the server refused the Kerberos ticket: %w", answer.KRBError)
	}
	plain, err := crypto.DecryptEncPart(answer.APRep.EncPart, m.ticket.key, keyusage.AP_REP_ENCPART)
	if err != nil {
		return fmt.Errorf("the server did not prove its identity: %w", err)
	}
	var proof messages.EncAPRepPart
	if err := proof.Unmarshal(plain); err != nil {
		return err
	}
	if proof.CTime.Unix() != m.sent.CTime.Unix() || proof.Cusec != m.sent.Cusec {
		return errors.New("the server did not prove its identity: it answered another login")
	}
	key, keyFlag := m.sent.SubKey, byte(0)
	if len(proof.Subkey.KeyValue) > 0 {
		key, keyFlag = proof.Subkey, flagAcceptorKey
	}
	m.layer, err = newLayer(key, keyFlag, uint64(m.sent.SeqNumber), uint64(uint32(proof.SequenceNumber)))
	return err
}

// agreeProtection answers the server's offer: a byte with one bit per protection, and three of buffer size.
func (m *mechanism) agreeProtection(challenge []byte) ([]byte, error) {
	offer, err := m.layer.Unwrap(challenge)
	if err != nil {
		return nil, err
	}
	if len(offer) != 4 {
		return nil, errors.New("the server's offer of protections is malformed")
	}
	var offered []sasl.Protection
	for protection := sasl.Authentication; protection <= sasl.Privacy; protection++ {
		if offer[0]&(1<<protection) != 0 {
			offered = append(offered, protection)
		}
	}
	if m.protection, err = sasl.Choose(m.wanted, offered); err != nil {
		return nil, err
	}
	choice := uint32(1) << m.protection << 24
	if m.protection != sasl.Authentication {
		if m.layer.maxPayload, err = sasl.PayloadLimit(int(binary.BigEndian.Uint32(offer) & 0xffffff)); err != nil {
			return nil, err
		}
		choice |= sasl.MaxBuffer
	}
	response, err := m.layer.Wrap(binary.BigEndian.AppendUint32(nil, choice))
	m.layer.sealed, m.agreed = m.protection == sasl.Privacy, err == nil
	return response, err
}
