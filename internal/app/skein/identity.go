package skein

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bobbin/bobbin/am"
	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/records"
)

// IdentityFiles returns the certificate and key to ship to the master of a spec that has Skein's protocol.
// They are those of master.security, or else the user's own. A user who has none gets a fresh pair.
func IdentityFiles(s *spec.Spec) ([]am.File, error) {
	security := s.Master.Security
	if !s.Skein {
		return nil, nil
	}
	if security == (spec.Security{}) {
		identity, err := rpc.UsersIdentity()
		if errors.Is(err, fs.ErrNotExist) {
			identity, err = rpc.NewIdentity()
		}
		if err != nil {
			return nil, fmt.Errorf("reading your certificate for Skein's protocol: %w", err)
		}
		security = securityOf(identity)
	}
	certificate, certificateErr := identityFile(api.SkeinCertificateFile, security.CertBytes, security.CertFile)
	key, keyErr := identityFile(api.SkeinKeyFile, security.KeyBytes, security.KeyFile)
	err := errors.Join(certificateErr, keyErr)
	if err == nil && certificate.Source == "" && key.Source == "" { // Only the master can check those on the cluster.
		_, err = rpc.Identity{Certificate: certificate.Content, Key: key.Content}.TLS()
	}
	if err != nil {
		return nil, records.Refusal(records.ErrInvalid, "master.security: %v", err)
	}
	return []am.File{certificate, key}, nil
}

func identityFile(name, text, source string) (am.File, error) {
	if source == "" {
		return am.File{Name: name, Content: []byte(text)}, nil
	}
	if !filepath.IsAbs(source) {
		return am.File{Name: name, Source: source}, nil
	}
	content, err := os.ReadFile(source)
	return am.File{Name: name, Content: content}, err
}

func securityOf(identity rpc.Identity) spec.Security {
	return spec.Security{CertBytes: string(identity.Certificate), KeyBytes: string(identity.Key)}
}

// ShippedIdentity reads, in the master's container, what IdentityFiles returned.
func ShippedIdentity() (rpc.Identity, error) {
	return rpc.ReadIdentity(api.SkeinCertificateFile, api.SkeinKeyFile)
}
