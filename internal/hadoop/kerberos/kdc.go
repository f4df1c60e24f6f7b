package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"
)

const (
	kdcPort = "88"
	// kdcHeadStart is how long one KDC has to answer before the next is asked too.
	kdcHeadStart = time.Second
	kdcTimeout   = 15 * time.Second
	// defaultUDPLimit is the size of the largest request that tries UDP before TCP.
	defaultUDPLimit = 1465
)

// kdcAddress is one way to reach a KDC.
type kdcAddress struct{ network, address string }

// lookupSRV is replaced by tests, which must not ask DNS.
var lookupSRV = net.DefaultResolver.LookupSRV

// kdcs returns the ways to send a realm's KDCs a request of some size, in the order to try them.
func (s settings) kdcs(ctx context.Context, realm string, size int) ([]kdcAddress, error) {
	networks := []string{"udp", "tcp"}
	limit, err := strconv.Atoi(s.word("libdefaults", "udp_preference_limit"))
	if err != nil || limit < 0 {
		limit = defaultUDPLimit
	}
	if size > limit {
		slices.Reverse(networks)
	}
	entries := s.Values("realms", realm, "kdc")
	if len(entries) == 0 {
		return s.kdcsInDNS(ctx, realm, networks)
	}
	var found []kdcAddress
	for _, network := range networks {
		for _, entry := range entries {
			if only, address := parseKDC(entry); cmp.Or(only, network) == network {
				found = append(found, kdcAddress{network, address})
			}
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("krb5.conf reaches %s only through %s, but Bobbin needs a kdc that takes TCP or UDP", realm, entries[0])
	}
	return found, nil
}

// parseKDC reads HOST or HOST:PORT, perhaps after a protocol, as in tcp/HOST or https://HOST.
func parseKDC(entry string) (protocol, address string) {
	address = firstWord(entry)
	if before, after, found := strings.Cut(address, "/"); found {
		protocol, address = strings.ToLower(before), after
	}
	if _, err := netip.ParseAddr(address); err == nil || strings.HasSuffix(address, "]") || !strings.Contains(address, ":") {
		address = net.JoinHostPort(strings.Trim(address, "[]"), kdcPort)
	}
	return protocol, address
}

func (s settings) kdcsInDNS(ctx context.Context, realm string, networks []string) ([]kdcAddress, error) {
	unknown := fmt.Errorf("krb5.conf names no kdc for the realm %s%s", realm, s.absentNote())
	if !s.isOn("dns_lookup_kdc", "dns_fallback") {
		return nil, unknown
	}
	var (
		found  []kdcAddress
		outage error
	)
	for _, network := range networks {
		// The final dot keeps the resolver from trying this machine's own domains.
		_, servers, err := lookupSRV(ctx, "kerberos", network, realm+".")
		if failure, isDNS := errors.AsType[*net.DNSError](err); isDNS && !failure.IsNotFound {
			outage = err
		}
		for _, server := range servers {
			if server.Target != "." { // which says that there is no such service
				found = append(found, kdcAddress{network, net.JoinHostPort(server.Target, strconv.Itoa(int(server.Port)))})
			}
		}
	}
	switch {
	case len(found) > 0:
		return found, nil
	case outage != nil:
		return nil, fmt.Errorf("%w: %w, and DNS does not answer: %w", ErrNoKDC, unknown, outage)
	}
	return nil, fmt.Errorf("%w, and DNS has none", unknown)
}

// askKDC returns the first answer from any of a realm's KDCs. A refusal is a messages.KRBError.
func (s settings) askKDC(ctx context.Context, realm string, request []byte) ([]byte, error) {
	addresses, err := s.kdcs(ctx, realm, len(request))
	if err != nil {
		return nil, err
	}
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		reply []byte
		err   error
	}
	outcomes := make(chan outcome, len(addresses))
	var failures []string
	for asked := 0; len(failures) < len(addresses); {
		var next <-chan time.Time
		if asked < len(addresses) {
			go func(kdc kdcAddress) {
				reply, err := kdc.ask(asking, request)
				outcomes <- outcome{reply, err}
			}(addresses[asked])
			asked, next = asked+1, time.After(kdcHeadStart)
		}
		select {
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		case got := <-outcomes:
			if isAnswer(got.err) {
				return got.reply, got.err
			}
			failures = append(failures, got.err.Error())
		}
	}
	return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w of %s: check the realm's kdc in krb5.conf: %s", ErrNoKDC, realm, strings.Join(failures, "; ")))
}

// isAnswer reports whether an outcome stands, or another KDC or network might do better.
func isAnswer(err error) bool {
	if refusal, refused := errors.AsType[messages.KRBError](err); refused {
		return refusal.ErrorCode != errorcode.KRB_ERR_RESPONSE_TOO_BIG && refusal.ErrorCode != errorcode.KDC_ERR_SVC_UNAVAILABLE
	}
	return err == nil
}

func (k kdcAddress) ask(ctx context.Context, request []byte) ([]byte, error) {
	conn, err := (&net.Dialer{Timeout: kdcTimeout}).DialContext(ctx, k.network, k.address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(kdcTimeout))
	reply, err := k.roundTrip(conn, request)
	if err != nil {
		return nil, fmt.Errorf("%s gave no answer: %w", k.address, err)
	}
	var refusal messages.KRBError
	if parse(refusal.Unmarshal, reply) == nil {
		return nil, refusal
	}
	return reply, nil
}

func (k kdcAddress) roundTrip(conn net.Conn, request []byte) ([]byte, error) {
	if k.network == "tcp" {
		if _, err := conn.Write(appendSized32(nil, request)); err != nil {
			return nil, err
		}
		return readSized32(conn, 0)
	}
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	datagram := make([]byte, 64<<10)
	size, err := conn.Read(datagram)
	return datagram[:size], err
}
