package kerberos

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/iana/patype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// The two exchanges with a KDC (RFC 4120, sections 3.1 and 3.3) use the Kerberos library's messages
// and ciphers, but not its client. That picks a keytab's key by date and not by version, names the
// wrong realm once a ticket has crossed two, and ignores the clock's offset that kinit notes.

// askedLifetime is MIT's default. The KDC shortens it to what it allows.
const askedLifetime = 24 * time.Hour

// errWrongKey is a reply that the key in hand does not open.
var errWrongKey = errors.New("the KDC's reply is encrypted with another key")

// logIn gets the first ticket with a keytab's key.
func (s *session) logIn(ctx context.Context) (credential, error) {
	allowed := s.settings.loginEnctypes()
	if !slices.ContainsFunc(allowed, s.hasKey) {
		return credential{}, s.noKeyError()
	}
	body := s.requestBody(s.user.realm, grantingName(s.user.realm), preferring(allowed, s.keys.isCurrent))
	body.CName = s.user.name
	message, err := s.askToLogIn(ctx, body, nil)
	if demand, refused := errors.AsType[messages.KRBError](err); refused && demand.ErrorCode == errorcode.KDC_ERR_PREAUTH_REQUIRED {
		var proof types.PADataSequence
		if proof, err = s.prove(demand, body.EType); err == nil {
			message, err = s.askToLogIn(ctx, body, proof)
		}
	}
	if err != nil {
		return credential{}, err
	}
	var reply messages.ASRep
	if err := parse(reply.Unmarshal, message); err != nil {
		return credential{}, err
	}
	key, found := s.keys.key(reply.EncPart.EType)
	if !found {
		return credential{}, s.noKeyError()
	}
	return s.openReply(reply.KDCRepFields, body, key, keyusage.AS_REP_ENCPART)
}

func (s *session) hasKey(enctype int32) bool {
	_, found := s.keys.key(enctype)
	return found
}

func (s *session) noKeyError() error {
	return fmt.Errorf("the keytab has no key for %s of a type that the KDC, krb5.conf and Bobbin all allow: export it with AES keys, and compare `klist -ke` with permitted_enctypes", s.user)
}

func (s *session) askToLogIn(ctx context.Context, body messages.KDCReqBody, proof types.PADataSequence) ([]byte, error) {
	request := messages.ASReq{KDCReqFields: messages.KDCReqFields{PVNO: iana.PVNO, MsgType: msgtype.KRB_AS_REQ, PAData: proof, ReqBody: body}}
	encoded, err := request.Marshal()
	if err != nil {
		return nil, err
	}
	return s.settings.askKDC(ctx, body.Realm, encoded)
}

// prove answers a KDC that demands pre-authentication, with the time encrypted in the user's key.
// Only one key is tried, because a few wrong ones can lock an account.
func (s *session) prove(demand messages.KRBError, asked []int32) (proof types.PADataSequence, err error) {
	var hints types.PADataSequence
	if err := parse(hints.Unmarshal, demand.EData); err != nil {
		return nil, err
	}
	candidates := asked
	for _, hint := range hints {
		var known types.ETypeInfo2
		if hint.PADataType == patype.PA_FX_COOKIE {
			proof = append(proof, hint)
		} else if hint.PADataType == patype.PA_ETYPE_INFO2 && parse(known.Unmarshal, hint.PADataValue) == nil {
			candidates = nil
			for _, entry := range known {
				candidates = append(candidates, entry.EType)
			}
		}
	}
	chosen := slices.IndexFunc(candidates, func(id int32) bool { return slices.Contains(asked, id) && s.hasKey(id) })
	if chosen < 0 {
		return nil, s.noKeyError()
	}
	key, _ := s.keys.key(candidates[chosen])
	now := s.now()
	timestamp, err := asn1.Marshal(types.PAEncTSEnc{PATimestamp: now, PAUSec: now.Nanosecond() / 1000})
	if err != nil {
		return nil, err
	}
	encrypted, err := crypto.GetEncryptedData(timestamp, key, keyusage.AS_REQ_PA_ENC_TIMESTAMP, 0)
	if err != nil {
		return nil, err
	}
	encoded, err := encrypted.Marshal()
	return append(proof, types.PAData{PADataType: patype.PA_ENC_TIMESTAMP, PADataValue: encoded}), err
}

// exchange shows a ticket-granting ticket to its KDC, and asks for a ticket to a service. The KDC
// may refer us to another realm, with a ticket-granting ticket for that one.
func (s *session) exchange(ctx context.Context, granting credential, service types.PrincipalName) (credential, error) {
	body := s.requestBody(granting.grantsIn(), service, s.settings.sessionEnctypes())
	types.SetFlag(&body.KDCOptions, flags.Canonicalize) // which allows the referral
	proof, err := s.present(granting, body)
	if err != nil {
		return credential{}, err
	}
	request := messages.TGSReq{KDCReqFields: messages.KDCReqFields{
		PVNO: iana.PVNO, MsgType: msgtype.KRB_TGS_REQ, ReqBody: body,
		PAData: types.PADataSequence{{PADataType: patype.PA_TGS_REQ, PADataValue: proof}},
	}}
	encoded, err := request.Marshal()
	if err != nil {
		return credential{}, err
	}
	message, err := s.settings.askKDC(ctx, body.Realm, encoded)
	if err != nil {
		return credential{}, err
	}
	var reply messages.TGSRep
	if err := parse(reply.Unmarshal, message); err != nil {
		return credential{}, err
	}
	return s.openReply(reply.KDCRepFields, body, granting.key, keyusage.TGS_REP_ENCPART_SESSION_KEY)
}

// present returns a ticket with an authenticator that vouches for one request.
func (s *session) present(granting credential, body messages.KDCReqBody) ([]byte, error) {
	cipher, err := crypto.GetEtype(granting.key.KeyType)
	if err != nil {
		return nil, err
	}
	encoded, err := body.Marshal()
	if err != nil {
		return nil, err
	}
	checksum, err := cipher.GetChecksumHash(granting.key.KeyValue, encoded, keyusage.TGS_REQ_PA_TGS_REQ_AP_REQ_AUTHENTICATOR_CHKSUM)
	if err != nil {
		return nil, err
	}
	authenticator, err := newAuthenticator(s.user, s.now())
	if err != nil {
		return nil, err
	}
	authenticator.Cksum = types.Checksum{CksumType: cipher.GetHashID(), Checksum: checksum}
	request, err := messages.NewAPReq(granting.sealed, granting.key, authenticator)
	if err != nil {
		return nil, err
	}
	return request.Marshal()
}

func newAuthenticator(user principal, now time.Time) (types.Authenticator, error) {
	authenticator, err := types.NewAuthenticator(user.realm, user.name)
	authenticator.CTime, authenticator.Cusec = now.UTC(), now.Nanosecond()/1000
	return authenticator, err
}

func (s *session) requestBody(realm string, service types.PrincipalName, enctypes []int32) messages.KDCReqBody {
	nonce := make([]byte, 4)
	rand.Read(nonce)
	return messages.KDCReqBody{
		KDCOptions: types.NewKrbFlags(), Realm: realm, SName: service, EType: enctypes,
		Till:  s.now().Add(askedLifetime),
		Nonce: int(bigEndian(nonce).uint32() >> 1), // KDCs disagree on whether it has a sign
	}
}

// openReply decrypts a KDC's reply, and checks that it answers the request.
func (s *session) openReply(reply messages.KDCRepFields, asked messages.KDCReqBody, key types.EncryptionKey, usage uint32) (credential, error) {
	var secret messages.EncKDCRepPart
	decrypt := func([]byte) error {
		plain, err := crypto.DecryptEncPart(reply.EncPart, key, usage)
		if err != nil {
			return errWrongKey
		}
		return secret.Unmarshal(plain)
	}
	if err := parse(decrypt, nil); err != nil {
		return credential{}, err
	}
	ticket := credential{
		user: principal{reply.CName, reply.CRealm}, service: principal{secret.SName, secret.SRealm},
		sealed: reply.Ticket, key: secret.Key, end: secret.EndTime,
	}
	isForService := ticket.service.name.Equal(asked.SName) || ticket.grantsIn() != ""
	if secret.Nonce != asked.Nonce || !ticket.user.equal(s.user) || !isForService || len(reply.Ticket.SName.NameString) == 0 || !isUsable(ticket.key) {
		return credential{}, fmt.Errorf("the KDC's reply, a ticket of %s for %s, does not answer the request", ticket.user, ticket.service)
	}
	return ticket, nil
}
