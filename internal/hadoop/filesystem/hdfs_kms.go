package filesystem

import (
	"context"
	"errors"

	"github.com/bobbin/bobbin/internal/hadoop/kms"
	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

var errNoKMS = errors.New("neither the name node nor hadoop.security.key.provider.path names a KMS")

// withKMS lends use a client of the filesystem's KMS.
func (r *remoteFS) withKMS(ctx context.Context, use func(kms.Client) error) error {
	uri, err := r.KeyProvider(ctx)
	if err != nil {
		return err
	} else if uri == "" {
		return errNoKMS
	}
	provider, err := kms.ParseProvider(uri)
	if err != nil {
		return err
	}
	token, err := r.findToken(ctx, tokens.KindKMS, provider.URI, provider.Addresses)
	if err != nil {
		return err
	}
	web, err := r.user.Web()
	if err != nil {
		return err
	}
	defer web.Close()
	return use(kms.Client{Provider: provider, Web: web, Token: token})
}

// kmsServer takes any absence for an outage, since the KMS's address is the cluster's own word.
func (r *remoteFS) kmsServer(client kms.Client) *retry.Server {
	return r.server("the KMS "+client.Provider.URI, retry.Is(records.ErrUnavailable), func(context.Context, error) bool { return true })
}

func (r *remoteFS) decryptKey(ctx context.Context, file *hdfspb.FileEncryptionInfo) (key []byte, err error) {
	encrypted := kms.EncryptedKey{Name: file.GetKeyName(), Version: file.GetEzKeyVersionName(), IV: file.Iv, Material: file.Key}
	err = r.withKMS(ctx, func(client kms.Client) error {
		return r.kmsServer(client).Do(ctx, func() (err error) {
			key, err = client.Decrypt(ctx, encrypted)
			return err
		})
	})
	return key, err
}

// kmsTokens returns the process's token for the KMS, or else a new one if it may fetch that. There
// is none if the filesystem has no KMS.
func (r *remoteFS) kmsTokens(ctx context.Context, mayFetch bool) (found []tokens.Token, err error) {
	err = r.withKMS(ctx, func(client kms.Client) error {
		if client.Token != nil {
			found = append(found, *client.Token)
			return nil
		} else if !mayFetch {
			return errors.New("this process logs in with tokens, and has none for " + client.Provider.URI)
		}
		token, err := r.newKMSToken(ctx, client)
		if err == nil {
			found = append(found, token)
		}
		return err
	})
	if errors.Is(err, errNoKMS) {
		return nil, nil
	}
	return found, err
}

func (r *remoteFS) newKMSToken(ctx context.Context, client kms.Client) (token tokens.Token, err error) {
	renewer, err := r.user.Renewer()
	if err != nil {
		return token, err
	}
	err = r.kmsServer(client).Policy.Do(ctx, func() (err error) {
		token, err = client.DelegationToken(ctx, renewer)
		return err
	})
	if err == nil {
		// Older Java clients know no URI as a service, and look under the first server's address.
		token.Alias, _ = r.javaService(ctx, client.Provider.Addresses[0]) // Without it, the service is the alias.
	}
	return token, err
}
