package kerberos

import (
	"errors"
	"fmt"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"
)

var (
	// ErrNoKDC is a KDC that could not be reached, which may pass.
	ErrNoKDC = errors.New("cannot reach the KDC")
	// ErrUnknownService is a service name that has no principal.
	ErrUnknownService = errors.New("the KDC does not know the service")
)

// advise turns the failure to get a ticket into an error that says what to do.
func (s *session) advise(err error, service string) error {
	refusal, _ := errors.AsType[messages.KRBError](err)
	if errors.Is(err, errWrongKey) && s.keys != nil {
		refusal.ErrorCode = errorcode.KDC_ERR_PREAUTH_FAILED // as a KDC that checks the key would say
	}
	switch refusal.ErrorCode {
	case errorcode.KRB_AP_ERR_SKEW, errorcode.KRB_AP_ERR_TKT_NYV, errorcode.KDC_ERR_NEVER_VALID:
		return errors.New("this machine's clock is too far from the KDC's: synchronise it, with NTP for instance")
	case errorcode.KRB_AP_ERR_TKT_EXPIRED:
		return fmt.Errorf("the Kerberos ticket of %s has expired: run kinit", s.user)
	case errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN:
		return fmt.Errorf("%w %s: reach the server by the host name in its principal, and check domain_realm in krb5.conf%s",
			ErrUnknownService, service, s.settings.absentNote())
	case errorcode.KDC_ERR_C_PRINCIPAL_UNKNOWN, errorcode.KDC_ERR_WRONG_REALM:
		return fmt.Errorf("the KDC does not know %s: check the principal and its realm", s.user)
	case errorcode.KDC_ERR_PREAUTH_FAILED:
		return fmt.Errorf("the keytab's key for %s is out of date: export the keytab again", s.user)
	case errorcode.KDC_ERR_CLIENT_REVOKED, errorcode.KDC_ERR_NAME_EXP, errorcode.KDC_ERR_KEY_EXPIRED:
		return fmt.Errorf("the account %s is locked, or it or its password has expired: ask the realm's administrator", s.user)
	case errorcode.KDC_ERR_ETYPE_NOSUPP:
		return fmt.Errorf("the KDC has no key for %s or %s of a type that krb5.conf and Bobbin allow: give both AES keys, and check permitted_enctypes", s.user, service)
	}
	if errors.Is(err, ErrNoKDC) {
		return err
	}
	return fmt.Errorf("get a Kerberos ticket for %s as %s: %w", service, s.user, err)
}

// parse calls one of the Kerberos library's decoders, and turns its panic on truncated input into
// an error.
func parse(unmarshal func([]byte) error, data []byte) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("truncated data")
		}
	}()
	return unmarshal(data[:len(data):len(data)])
}
