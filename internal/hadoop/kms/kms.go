// Package kms is a client of Hadoop's key management server (KMS), which holds the keys of HDFS's
// encryption zones. Each file in a zone has a key of its own. The name node keeps that key encrypted,
// and the KMS decrypts it for those who may use the zone.
package kms

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/kerberos"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
	"github.com/bobbin/bobbin/internal/hadoop/writable"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

// Provider is a KMS, or several that hold the same keys.
type Provider struct {
	// URI is also the service that its tokens name.
	URI string
	// Addresses has the host:port of each server.
	Addresses    []string
	scheme, path string
}

// ParseProvider reads a URI such as kms://https@one;two:9600/kms.
func ParseProvider(uri string) (Provider, error) {
	rest, isKMS := strings.CutPrefix(uri, "kms://")
	scheme, rest, _ := strings.Cut(rest, "@")
	authority, path, _ := strings.Cut(rest, "/")
	hosts, port, _ := strings.Cut(authority, ":")
	if !isKMS || scheme != "http" && scheme != "https" || hosts == "" {
		return Provider{}, fmt.Errorf("the key provider is %q, but Bobbin can use only a KMS, such as kms://https@HOST:9600/kms", uri)
	}
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[scheme]
	}
	provider := Provider{URI: uri, scheme: scheme, path: "/" + path}
	for host := range strings.SplitSeq(hosts, ";") {
		provider.Addresses = append(provider.Addresses, net.JoinHostPort(host, port))
	}
	return provider, nil
}

// Client makes one try of each call, on every server if need be. A fault that may pass matches
// records.ErrUnavailable.
type Client struct {
	Provider Provider
	// Web sends a request as the user.
	Web interface {
		Do(*http.Request) (*http.Response, error)
	}
	// Token logs in instead of the user, if set.
	Token *tokens.Token
}

// EncryptedKey is a file's key as the name node keeps it.
type EncryptedKey struct {
	// Name and Version are those of the zone's key.
	Name, Version string
	IV, Material  []byte
}

// Decrypt returns a file's key.
func (c Client) Decrypt(ctx context.Context, key EncryptedKey) ([]byte, error) {
	body, err := json.Marshal(struct {
		Name     string `json:"name"`
		IV       []byte `json:"iv"`
		Material []byte `json:"material"`
	}{key.Name, key.IV, key.Material})
	if err != nil {
		return nil, err
	}
	answer, err := c.call(ctx, http.MethodPost, "keyversion/"+url.PathEscape(key.Version)+"/_eek?eek_op=decrypt", body)
	if err != nil {
		return nil, err
	}
	return decodeBase64(answer.Material)
}

// DelegationToken returns a new token that stands for the user. Its service is the provider's URI.
func (c Client) DelegationToken(ctx context.Context, renewer string) (tokens.Token, error) {
	answer, err := c.call(ctx, http.MethodGet, "?op=GETDELEGATIONTOKEN&renewer="+url.QueryEscape(renewer), nil)
	if err != nil {
		return tokens.Token{}, err
	}
	encoded, err := decodeBase64(answer.Token.URLString)
	fields := writable.NewDecoder(encoded)
	token := tokens.Token{Identifier: fields.Bytes(), Password: fields.Bytes(), Kind: string(fields.Bytes()), Service: c.Provider.URI}
	if err := cmp.Or(err, fields.Err()); err != nil {
		return tokens.Token{}, fmt.Errorf("the KMS's token is not valid: %w", err)
	}
	return token, nil
}

// answer holds the fields of every answer that we read.
type answer struct {
	Material        string
	Token           struct{ URLString string }
	RemoteException struct{ Exception, Message string }
}

func (c Client) call(ctx context.Context, method, resource string, body []byte) (answer, error) {
	_, result, err := retry.FirstAnswer(ctx, len(c.Provider.Addresses), 0, retry.Is(records.ErrUnavailable), func(ctx context.Context, server int) (answer, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		base := url.URL{Scheme: c.Provider.scheme, Host: c.Provider.Addresses[server], Path: strings.TrimSuffix(c.Provider.path, "/") + "/v1/"}
		request, err := http.NewRequestWithContext(ctx, method, base.String()+resource, bytes.NewReader(body))
		if err != nil {
			return answer{}, err
		}
		return c.send(request)
	})
	return result, err
}

func (c Client) send(request *http.Request) (result answer, err error) {
	request.Header.Set("Content-Type", "application/json")
	if c.Token != nil {
		request.Header.Set("X-Hadoop-Delegation-Token", encodeToken(*c.Token))
	}
	server := "the KMS at " + request.URL.Host
	response, err := c.Web.Do(request)
	if errors.Is(err, ipc.ErrLogin) && !errors.Is(err, kerberos.ErrNoKDC) {
		return result, fmt.Errorf("%w by %s: %w", records.ErrDenied, server, err)
	} else if err != nil {
		return result, fmt.Errorf("%s is %w: %s", server, records.ErrUnavailable, err.Error())
	}
	defer response.Body.Close()
	const limit = 1 << 20
	err = json.NewDecoder(io.LimitReader(response.Body, limit)).Decode(&result)
	reason := cmp.Or(result.RemoteException.Message, response.Status)
	switch status := response.StatusCode; {
	case result.RemoteException.Exception == "AuthenticationException":
		// The login has failed, as with a token that has ended. Unlike a lack of rights, a newer token mends that.
		return result, fmt.Errorf("%w by %s: %s", records.ErrDenied, server, reason)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return result, fmt.Errorf("%w by %s: %s", fs.ErrPermission, server, reason)
	case status > http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return result, fmt.Errorf("%s is %w: %s", server, records.ErrUnavailable, reason)
	case status != http.StatusOK: // The KMS gives 500 for a request that it will never grant, too.
		return result, fmt.Errorf("%s answers: %s", server, reason)
	case err != nil:
		return result, fmt.Errorf("%s is %w: its answer is cut short or is not JSON", server, records.ErrUnavailable)
	}
	return result, nil
}

func encodeToken(token tokens.Token) string {
	var encoded []byte
	for _, field := range [][]byte{token.Identifier, token.Password, []byte(token.Kind), []byte(token.Service)} {
		encoded = writable.AppendBytes(encoded, field)
	}
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// decodeBase64 takes either alphabet, with or without padding, as Java's clients do.
func decodeBase64(text string) ([]byte, error) {
	return base64.RawURLEncoding.DecodeString(strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(text))
}
