package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/httpapi"
)

// isNotFound reports the master's own "not found". The resource manager's means that there is no such application.
func isNotFound(err error) bool {
	refusal, refused := errors.AsType[*httpapi.Error](err)
	return refused && refusal.Status == http.StatusNotFound
}

// Store sums up the store.
func (c *Client) Store(ctx context.Context) (api.StoreSummary, error) {
	summary, err := fetch[api.StoreSummary](ctx, c, http.MethodGet, "/store", nil)
	if isNotFound(err) {
		err = ErrOldMaster
	}
	return summary, err
}

// Get returns the value of a key, or records.ErrNotFound.
func (c *Client) Get(ctx context.Context, key string) ([]byte, error) {
	value, _, err := c.Read(ctx, key, false)
	return value, err
}

// Await returns the value of a key, waiting until it has one.
func (c *Client) Await(ctx context.Context, key string) ([]byte, error) {
	value, _, err := c.Read(ctx, key, true)
	return value, err
}

// Read is Get or, with wait, Await. It also returns the revision of the key's last put.
func (c *Client) Read(ctx context.Context, key string, wait bool) (value []byte, revision int64, err error) {
	if err := api.CheckKey(key); err != nil {
		return nil, 0, err
	}
	path := keyPath(key)
	if wait {
		path += "?wait=" + LongPoll.String()
	}
	for {
		var header http.Header
		call := httpapi.Call{Method: http.MethodGet, Out: &value, OutHeader: &header, Timeout: callTimeout}
		err = c.withMaster(ctx, func(conn *connection) error { return conn.http.Do(ctx, conn.addressed(call, path)) })
		if !wait || !isNotFound(err) {
			revision, _ = strconv.ParseInt(strings.Trim(header.Get("ETag"), `"`), 10, 64) // An older master sends none.
			return value, revision, err
		}
	}
}

// Put stores a value. When it returns, the value outlives the master.
func (c *Client) Put(ctx context.Context, key string, value []byte) error {
	if err := errors.Join(api.CheckKey(key), api.CheckValue(value)); err != nil {
		return err
	}
	return c.changeStore(ctx, keyPath(key), httpapi.Call{Method: http.MethodPut, In: value})
}

// Delete removes a key, if it is there.
func (c *Client) Delete(ctx context.Context, key string) error {
	if err := api.CheckKey(key); err != nil {
		return err
	}
	return c.changeStore(ctx, keyPath(key), httpapi.Call{Method: http.MethodDelete})
}

// Transact performs a transaction. It is no error if the conditions do not hold.
func (c *Client) Transact(ctx context.Context, t api.Transaction) (result api.TransactionResult, err error) {
	if err := checkKeys(t); err != nil {
		return result, err
	}
	err = c.changeStore(ctx, "/store/transactions", httpapi.Call{Method: http.MethodPost, In: t, Out: &result, MaxBody: api.MaxTransactionBytes})
	if isNotFound(err) {
		err = ErrOldMaster
	}
	return result, err
}

// checkKeys refuses keys that are not UTF-8. JSON would mend them, and the master would act on other keys.
func checkKeys(t api.Transaction) error {
	var keys []*string
	for _, condition := range t.If {
		keys = append(keys, &condition.Key)
	}
	for _, operation := range slices.Concat(t.Then, t.Else) {
		if put := operation.Put; put != nil {
			keys = append(keys, &put.Key)
		}
		if r := cmp.Or(operation.Get, operation.Delete); r != nil {
			keys = append(keys, r.Key, r.Prefix, &r.Start, &r.End)
		}
	}
	for _, key := range keys {
		if key != nil && !utf8.ValidString(*key) {
			return api.CheckKey(*key)
		}
	}
	return nil
}

// changeStore makes a call that takes effect at most once, however often it has to be repeated. It first
// asks how many replies the store has given, so that the master can tell if it has forgotten this one's.
func (c *Client) changeStore(ctx context.Context, path string, call httpapi.Call) error {
	summary, err := c.Store(ctx)
	if err != nil && !errors.Is(err, ErrOldMaster) {
		return err
	}
	call.Timeout = callTimeout
	call.Header = http.Header{api.IdempotencyHeader: {rand.Text()}, api.IdempotencyAfterHeader: {strconv.FormatInt(summary.Replies, 10)}}
	return c.withMaster(ctx, func(conn *connection) error { return conn.http.Do(ctx, conn.addressed(call, path)) })
}

// Keys lists, in order, the keys that start with prefix.
func (c *Client) Keys(ctx context.Context, prefix string) ([]string, error) {
	list, err := c.List(ctx, Listing{Prefix: prefix})
	return list.Keys, err
}

// A Listing chooses keys as an api.KeyRange does. Its zero value lists them all, without their values.
type Listing struct {
	Prefix, Start, End string
	Limit              int
	Values             bool
}

// List returns keys, in order, as they all were at one revision.
func (c *Client) List(ctx context.Context, listing Listing) (api.KeyList, error) {
	query := url.Values{"prefix": {listing.Prefix}}
	if listing.Start != "" {
		query.Set("start", listing.Start)
	}
	if listing.End != "" {
		query.Set("end", listing.End)
	}
	if listing.Limit > 0 {
		query.Set("limit", strconv.Itoa(listing.Limit))
	}
	if listing.Values {
		query.Set("values", "true")
	}
	if len(query) > 1 { // An older master would ignore all but the prefix.
		if _, err := c.Store(ctx); err != nil {
			return api.KeyList{}, err
		}
	}
	return fetch[api.KeyList](ctx, c, http.MethodGet, "/kv?"+query.Encode(), nil)
}

// Watch yields each change that follows a revision, to a key that starts with prefix. It goes on through the
// master's death, and stops after the application's last change. If it might miss one, it yields an error instead.
func (c *Client) Watch(ctx context.Context, prefix string, after int64) iter.Seq2[api.Entry, error] {
	return func(yield func(api.Entry, error) bool) {
		for {
			var list api.ChangeList
			query := waitAfter(after)
			query.Set("prefix", prefix)
			err := c.follow(ctx, "/store/changes?"+query.Encode(), &list)
			switch {
			case isNotFound(err):
				err = ErrOldMaster
			case errors.Is(err, ErrEnded):
				err = fmt.Errorf("any changes after revision %d cannot be read, since %w", after, err)
			}
			if err != nil {
				yield(api.Entry{}, err)
				return
			}
			for _, change := range list.Changes {
				if !yield(change, nil) {
					return
				}
			}
			if after = list.Revision; list.Ended {
				return
			}
		}
	}
}

func keyPath(key string) string { return "/kv/" + url.PathEscape(key) }
