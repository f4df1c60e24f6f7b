package server

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/kv"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

func (s *Server) postTransaction(w http.ResponseWriter, r *http.Request) error {
	var body api.Transaction
	if err := web.ReadJSON(w, r, api.MaxTransactionBytes, &body); err != nil {
		return err
	}
	t, err := transactionFrom(body, callerOf(r))
	if err != nil {
		return err
	}
	canonical, err := json.Marshal(body)
	if err != nil {
		return err
	}
	result, err := s.transactOnce(r, canonical, t)
	return web.Reply(w, result, err)
}

// transactOnce performs a transaction at most once for the call's idempotency key. It remembers one that
// has changed nothing too, since the same call could change something later.
func (s *Server) transactOnce(r *http.Request, body []byte, t kv.Transaction) (answer api.TransactionResult, err error) {
	key, after, err := readIdempotency(r)
	if err != nil {
		return answer, err
	}
	if key == "" || !t.Writes() {
		result, err := s.State.Transact(r.Context(), t)
		return viewOfResult(result), err
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%s %q %q %q %q\n", r.Method, r.URL.Path, r.URL.RawQuery, r.Header[ifMatch], r.Header[ifNoneMatch])
	hash.Write(body)
	digest := fmt.Sprintf("%.16x", hash.Sum(nil))
	reply, err := state.ChangeStore(r.Context(), s.State, func(parts state.Parts) (json.RawMessage, error) {
		return parts.StoreReplies.Once(key, digest, func() (json.RawMessage, bool, error) {
			if after != nil && *after < parts.StoreReplies.Forgotten() {
				return nil, false, httpapi.Errorf(http.StatusConflict, api.ReplyForgotten,
					"so many changes have come since this one was first sent that the master cannot tell whether it was applied; it was not applied again, so read the store to find out")
			}
			result, err := parts.Transact(t)
			if err != nil {
				return nil, false, err
			}
			reply, err := json.Marshal(viewOfResult(result))
			return reply, true, err
		})
	})
	if err == nil {
		err = json.Unmarshal(reply, &answer)
	}
	return answer, err
}

func readIdempotency(r *http.Request) (key string, after *int64, err error) {
	if key, err = idempotencyKey(r); err != nil || r.Header[api.IdempotencyAfterHeader] == nil {
		return key, nil, err
	}
	count, err := strconv.ParseInt(r.Header.Get(api.IdempotencyAfterHeader), 10, 64)
	if err != nil || count < 0 || key == "" {
		return "", nil, httpapi.BadRequestf("%s takes the count of replies that GET /store gives, and needs an %s",
			api.IdempotencyAfterHeader, api.IdempotencyHeader)
	}
	return key, &count, nil
}

func transactionFrom(in api.Transaction, who caller) (t kv.Transaction, err error) {
	t.MaxFoundBytes = api.MaxFoundBytes
	if t.If, err = convertEach("if", in.If, conditionFrom); err != nil {
		return t, err
	}
	convert := func(operation api.Operation) (kv.Operation, error) { return operationFrom(operation, who) }
	if t.Then, err = convertEach("then", in.Then, convert); err != nil {
		return t, err
	}
	t.Else, err = convertEach("else", in.Else, convert)
	return t, err
}

// convertEach converts the elements of a list, and says in an error which one is to blame.
func convertEach[In, Out any](field string, in []In, convert func(In) (Out, error)) (out []Out, err error) {
	out = make([]Out, len(in))
	for i := range in {
		if out[i], err = convert(in[i]); err != nil && len(in) > 1 {
			return nil, fmt.Errorf("%s[%d]: %w", field, i, err)
		} else if err != nil {
			return nil, err
		}
	}
	return out, nil
}

func exactlyOne(set ...bool) bool {
	count := 0
	for _, isSet := range set {
		if isSet {
			count++
		}
	}
	return count == 1
}

func conditionFrom(in api.Condition) (kv.Condition, error) {
	switch err := api.CheckKey(in.Key); {
	case err != nil:
		return kv.Condition{}, err
	case !exactlyOne(in.Exists != nil, in.Text != nil, in.Base64 != nil, in.Revision != nil):
		return kv.Condition{}, records.Refusal(records.ErrInvalid, "a condition takes exactly one of exists, value, base64 and revision")
	case in.Exists != nil:
		return kv.Exists(in.Key, *in.Exists), nil
	case in.Revision != nil:
		return kv.HasRevision(in.Key, *in.Revision), nil
	}
	return kv.HasValue(in.Key, in.Bytes()), nil
}

func operationFrom(in api.Operation, who caller) (kv.Operation, error) {
	switch {
	case !exactlyOne(in.Get != nil, in.Put != nil, in.Delete != nil):
		return nil, records.Refusal(records.ErrInvalid, "an operation takes exactly one of get, put and delete")
	case in.Get != nil:
		keys, err := rangeFrom(*in.Get)
		return kv.Get{Range: keys, Detail: kv.WithValues}, err
	case in.Delete != nil:
		keys, err := rangeFrom(*in.Delete)
		return kv.Delete{Range: keys}, err
	case !exactlyOne(in.Put.Text != nil, in.Put.Base64 != nil):
		return nil, records.Refusal(records.ErrInvalid, "a put takes exactly one of value and base64")
	}
	return putFrom(*in.Put, in.Put.Bytes(), who)
}

func putFrom(in api.Put, value []byte, who caller) (kv.Put, error) {
	put := kv.Put{Key: in.Key, Value: value, KeepOwner: in.KeepOwner}
	switch {
	case in.Owned && in.KeepOwner:
		return put, records.Refusal(records.ErrInvalid, "a put takes owned or keepOwner, but not both")
	case in.Owned && who.container.IsZero():
		return put, records.Refusal(records.ErrInvalid,
			`only a service's or a request's container can own a key, and this call has the application's secret, as its user and master.script do; in a container, name the application "current"`)
	case in.Owned:
		put.Owner.Container = who.container
	}
	if err := api.CheckKey(in.Key); err != nil {
		return put, err
	}
	return put, api.CheckValue(value)
}

// rangeFrom refuses a range with no field set, which could be a mistake that deletes every key.
func rangeFrom(in api.KeyRange) (kv.Range, error) {
	bounded := in.Prefix != nil || in.Start != "" || in.End != ""
	if !exactlyOne(in.Key != nil, bounded) {
		return kv.Range{}, records.Refusal(records.ErrInvalid, `give either a key, or any of prefix, start and end; the prefix "" means every key`)
	}
	if in.Key != nil {
		return kv.Only(*in.Key), nil
	}
	keys := kv.Prefix("")
	if in.Prefix != nil {
		keys = kv.Prefix(*in.Prefix)
	}
	if keys.Start = max(keys.Start, in.Start); in.End != "" {
		keys.End = min(keys.End, in.End)
	}
	return keys, nil
}

func viewOfResult(result kv.Result) api.TransactionResult {
	view := api.TransactionResult{Succeeded: result.Succeeded, Revision: result.Revision, Results: make([]api.OperationResult, len(result.Found))}
	for i, found := range result.Found {
		if view.Results[i].Count = found.Count; len(found.Entries) > 0 {
			view.Results[i].Entries = viewsOf(found.Entries)
		}
	}
	return view
}

func viewsOf(entries []*kv.Entry) []api.Entry {
	views := make([]api.Entry, len(entries))
	for i, entry := range entries {
		views[i] = api.Entry{Key: entry.Key, Revision: entry.Revision, Owner: entry.Owner.String(), Deleted: entry.Deleted}
		if !entry.Deleted {
			views[i].Value = api.ValueOf(entry.Value)
		}
	}
	return views
}
