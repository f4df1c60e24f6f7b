// Package kerberos logs in from a ticket cache, which kinit writes, or from a keytab, which is a
// file of keys. It gets tickets for Hadoop's servers from the key distribution centre (KDC), and
// presents them: with GSSAPI over SASL for RPC, and with SPNEGO for the web. Its errors tell the
// user what to do.
package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// ticketReuse is how long a service ticket is kept. Each new one reads the cache or keytab again,
// so a long run picks up a fresh kinit or a rotated key, and nothing needs renewing.
const ticketReuse = 5 * time.Minute

// Client is one user's login. The zero value uses the ticket cache. It is safe for concurrent use.
type Client struct {
	// Keytab is the path of a keytab to use instead of the ticket cache.
	Keytab string
	// KeytabData is the content of a keytab, to use instead of Keytab.
	KeytabData []byte
	// Settings is the text of a krb5.conf, to use instead of this machine's.
	Settings string
	// Principal picks one of the keytab's principals. A ticket cache must belong to it.
	Principal string

	mu      sync.Mutex
	tickets map[string]Ticket
}

// Ticket admits a user to one service.
type Ticket struct {
	user    types.PrincipalName
	realm   string
	sealed  messages.Ticket
	key     types.EncryptionKey
	staleAt time.Time
}

// source is a login that has been read from a cache or a keytab, but not yet used to ask the KDC
// for a ticket.
type source struct {
	*client.Client
	staleAt time.Time
	end     time.Time
}

func (s source) name() string {
	return s.Credentials.CName().PrincipalNameString() + "@" + s.Credentials.Domain()
}

// Name returns the user's full principal, and the default realm. It needs no KDC.
func (c *Client) Name() (principal, defaultRealm string, err error) {
	login, err := c.open()
	if err != nil {
		return "", "", err
	}
	return login.name(), login.Config.LibDefaults.DefaultRealm, nil
}

// TicketEnd returns when the cache's ticket ends, after which the user must run kinit again. It
// is the zero time for a login from a keytab, which does not end. It needs no KDC.
func (c *Client) TicketEnd() (time.Time, error) {
	login, err := c.open()
	return login.end, err
}

// OwnKeytab returns a keytab that holds the user's keys and nobody else's, for another Client's
// KeytabData. It returns nil if c was given no keytab.
func (c *Client) OwnKeytab() ([]byte, error) {
	if c.Keytab == "" && c.KeytabData == nil {
		return nil, nil
	}
	login, err := c.open()
	if err != nil {
		return nil, err
	}
	own := keytab.New()
	for _, entry := range login.Credentials.Keytab().Entries {
		if entry.Principal.String() == login.name() {
			own.Entries = append(own.Entries, entry)
		}
	}
	return own.Marshal()
}

// PortableSettings returns the Kerberos settings as one text, for the Settings of a Client on
// another machine.
func (c *Client) PortableSettings() (string, error) {
	if c.Settings != "" {
		return c.Settings, nil
	}
	paths := cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	for _, path := range filepath.SplitList(paths) {
		if text, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
			return string(text), err
		}
	}
	return "", fmt.Errorf("the cluster uses Kerberos, but %s does not exist: set KRB5_CONFIG to the realm's krb5.conf", paths)
}

// Ticket returns a ticket for a service, such as HTTP/host.
func (c *Client) Ticket(ctx context.Context, service string) (Ticket, error) {
	c.mu.Lock()
	ticket := c.tickets[service]
	c.mu.Unlock()
	if time.Now().Before(ticket.staleAt) {
		return ticket, nil
	}
	// The library takes no context, but gives up on each KDC within seconds.
	fetched := make(chan error, 1)
	go func() {
		var err error
		ticket, err = c.fetch(service)
		fetched <- err
	}()
	select {
	case err := <-fetched:
		return ticket, err
	case <-ctx.Done():
		return Ticket{}, ctx.Err()
	}
}

func (c *Client) fetch(service string) (Ticket, error) {
	login, err := c.open()
	if err != nil {
		return Ticket{}, err
	}
	defer login.Destroy()
	ticket := Ticket{user: login.Credentials.CName(), realm: login.Credentials.Domain(), staleAt: login.staleAt}
	if ticket.sealed, ticket.key, err = login.GetServiceTicket(service); err != nil {
		return Ticket{}, advise(err, login.name(), service)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tickets == nil {
		c.tickets = make(map[string]Ticket)
	}
	c.tickets[service] = ticket
	return ticket, nil
}

func (c *Client) open() (source, error) {
	settings, err := c.loadConfig()
	if err != nil {
		return source{}, err
	}
	wanted := c.Principal
	if wanted != "" && !strings.Contains(wanted, "@") {
		wanted += "@" + settings.LibDefaults.DefaultRealm
	}
	if c.KeytabData != nil {
		return openKeytab("the keytab in memory", c.KeytabData, wanted, settings)
	}
	if c.Keytab != "" {
		data, err := os.ReadFile(strings.TrimPrefix(c.Keytab, "FILE:"))
		if err != nil {
			return source{}, fmt.Errorf("read the keytab: %w", err)
		}
		return openKeytab(c.Keytab, data, wanted, settings)
	}
	return openCache(wanted, settings)
}

// The library refuses this setting's value "fallback", which some distributions ship. Service names
// are chosen by our callers, so the setting has no effect here.
var canonicalizeSetting = regexp.MustCompile(`(?m)^\s*dns_canonicalize_hostname\s*=.*$`)

func (c *Client) loadConfig() (*config.Config, error) {
	text, err := c.PortableSettings()
	if err != nil {
		return nil, err
	}
	settings, err := config.NewFromString(canonicalizeSetting.ReplaceAllString(text, ""))
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless {
		return nil, fmt.Errorf("read krb5.conf: %w", err)
	}
	return settings, nil
}

func openKeytab(path string, data []byte, wanted string, settings *config.Config) (source, error) {
	keys := keytab.New()
	// The library's own error would quote the keys.
	if parse(keys.Unmarshal, data) != nil || len(keys.Entries) == 0 {
		return source{}, fmt.Errorf("%s is not a keytab, or is damaged: check it with `klist -k`", path)
	}
	for _, entry := range keys.Entries {
		user, realm := strings.Join(entry.Principal.Components, "/"), entry.Principal.Realm
		if wanted == "" || wanted == user+"@"+realm {
			// Active Directory does not answer the library's probe for FAST as it expects.
			login := client.NewWithKeytab(user, realm, keys, settings, client.DisablePAFXFAST(true))
			return source{Client: login, staleAt: time.Now().Add(ticketReuse)}, nil
		}
	}
	return source{}, fmt.Errorf("the keytab %s has no key for %s: `klist -k` lists its principals", path, wanted)
}

func openCache(wanted string, settings *config.Config) (source, error) {
	path, err := cachePath()
	if err != nil {
		return source{}, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return source{}, fmt.Errorf("no Kerberos ticket: run `kinit -c %s`, or name a keytab in BOBBIN_KEYTAB: %w", path, err)
	}
	var cache credentials.CCache
	if parse(cache.Unmarshal, data) != nil {
		return source{}, fmt.Errorf("the ticket cache %s is damaged: run kinit", path)
	}
	granting, found := cache.GetEntry(types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+cache.GetClientRealm()))
	if !found {
		return source{}, fmt.Errorf("the ticket cache %s holds no ticket-granting ticket: run kinit", path)
	}
	login := source{end: granting.EndTime, staleAt: time.Now().Add(min(ticketReuse, time.Until(granting.EndTime)))}
	if login.Client, err = client.NewFromCCache(&cache, settings); err != nil {
		return source{}, fmt.Errorf("the ticket cache %s is damaged: run kinit: %w", path, err)
	}
	if wanted != "" && wanted != login.name() {
		return source{}, fmt.Errorf("the ticket cache %s belongs to %s: run `kinit %s`", path, login.name(), wanted)
	}
	if time.Now().After(granting.EndTime) {
		return source{}, fmt.Errorf("the Kerberos ticket of %s expired at %s: run kinit", login.name(), granting.EndTime.Format(time.RFC3339))
	}
	return login, nil
}

func cachePath() (string, error) {
	name := cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid()))
	switch kind, path, hasKind := strings.Cut(name, ":"); {
	case !hasKind || filepath.IsAbs(name):
		return name, nil
	case kind == "FILE":
		return path, nil
	default:
		return "", fmt.Errorf("cannot read a ticket cache of type %s: set KRB5CCNAME to FILE:/some/path and run kinit", kind)
	}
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

var (
	// ErrNoKDC is a KDC that could not be reached, which may pass.
	ErrNoKDC = errors.New("cannot reach the KDC")
	// ErrUnknownService is a service name that has no principal.
	ErrUnknownService = errors.New("the KDC does not know the service")
)

// advise turns an error from the Kerberos library into one that says what to do. It has to match on
// text, because the library does not wrap its errors.
func advise(err error, user, service string) error {
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
	}
	switch {
	case mentions("KRB_AP_ERR_SKEW", "KRB_AP_ERR_TKT_NYV", "KDC_ERR_NEVER_VALID", "clock skew"):
		return errors.New("this machine's clock is too far from the KDC's: synchronise it, with NTP for instance")
	case mentions("KRB_AP_ERR_TKT_EXPIRED"):
		return fmt.Errorf("the Kerberos ticket of %s has expired: run kinit", user)
	case mentions("KDC_ERR_S_PRINCIPAL_UNKNOWN"):
		return fmt.Errorf("%w %s: reach the server by the host name in its principal, and check domain_realm in krb5.conf", ErrUnknownService, service)
	case mentions("KDC_ERR_C_PRINCIPAL_UNKNOWN"):
		return fmt.Errorf("the KDC does not know %s: check the principal and its realm", user)
	case mentions("KDC_ERR_PREAUTH_FAILED", "password/keytab incorrect"):
		return fmt.Errorf("the keytab's key for %s is out of date: export the keytab again", user)
	case mentions("Networking_Error"):
		return fmt.Errorf("%w: check the realm's kdc in krb5.conf: %w", ErrNoKDC, err)
	}
	return fmt.Errorf("get a Kerberos ticket for %s as %s: %w", service, user, err)
}
