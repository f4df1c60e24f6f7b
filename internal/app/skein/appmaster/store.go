package appmaster

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"

	"connectrpc.com/connect"
	"golang.org/x/sync/semaphore"

	"github.com/bobbin/bobbin/internal/app/kv"
	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/records"
)

// storeCalls answers the five calls on the key-value store.
type storeCalls struct {
	state *state.State
	// replyRoom has a unit for each byte of the large replies that are on their way.
	replyRoom *semaphore.Weighted
	// watchesBegun numbers the watches of all streams, and watches counts those that have not ended.
	watchesBegun, watches atomic.Int32
}

func (s *Service) addStoreCalls(calls *http.ServeMux) {
	store, own := &storeCalls{state: s.State, replyRoom: semaphore.NewWeighted(maxReplyBytes)}, http.NewServeMux()
	rpc.Unary(own, rpc.MasterService+"GetRange", store.getRange)
	rpc.Unary(own, rpc.MasterService+"PutKey", store.putKey)
	rpc.Unary(own, rpc.MasterService+"DeleteRange", store.deleteRange)
	rpc.Unary(own, rpc.MasterService+"Transaction", store.transaction)
	rpc.Stream(own, rpc.MasterService+"Watch", store.watch)
	for _, name := range []string{"GetRange", "PutKey", "DeleteRange", "Transaction", "Watch"} {
		calls.Handle(rpc.MasterService+name, store.withReplyRoom(own))
	}
}

func (s *storeCalls) getRange(ctx context.Context, get *skeinpb.Get) (*skeinpb.GetResult, error) {
	result, err := s.perform(ctx, &skeinpb.Operation{Kind: &skeinpb.Operation_Get{Get: get}})
	return result.GetGet(), err
}

func (s *storeCalls) putKey(ctx context.Context, put *skeinpb.Put) (*skeinpb.PutResult, error) {
	result, err := s.perform(ctx, &skeinpb.Operation{Kind: &skeinpb.Operation_Put{Put: put}})
	return result.GetPut(), err
}

func (s *storeCalls) deleteRange(ctx context.Context, del *skeinpb.Delete) (*skeinpb.DeleteResult, error) {
	result, err := s.perform(ctx, &skeinpb.Operation{Kind: &skeinpb.Operation_Delete{Delete: del}})
	return result.GetDelete(), err
}

func (s *storeCalls) perform(ctx context.Context, operation *skeinpb.Operation) (*skeinpb.OperationResult, error) {
	result, err := s.transaction(ctx, &skeinpb.Transaction{OnSuccess: []*skeinpb.Operation{operation}})
	if err != nil {
		return nil, err
	}
	return result.GetResults()[0], nil
}

func (s *storeCalls) transaction(ctx context.Context, in *skeinpb.Transaction) (*skeinpb.TransactionResult, error) {
	// The client would refuse a larger answer. Refusing it here keeps a pop from deleting what it cannot return.
	t := kv.Transaction{MaxFoundBytes: rpc.MaxMessageBytes}
	for _, condition := range in.GetConditions() {
		t.If = append(t.If, kv.Condition{Key: condition.GetKey(), Holds: func(entry *kv.Entry) bool { return holds(condition, entry) }})
	}
	var err error
	if t.Then, err = operationsFrom(in.GetOnSuccess()); err != nil {
		return nil, err
	}
	if t.Else, err = operationsFrom(in.GetOnFailure()); err != nil {
		return nil, err
	}
	result, err := s.state.Transact(ctx, t)
	if err != nil {
		return nil, withStoreCode(err)
	}
	out, performed := &skeinpb.TransactionResult{Succeeded: result.Succeeded}, in.GetOnSuccess()
	if !result.Succeeded {
		performed = in.GetOnFailure()
	}
	for i, operation := range performed {
		out.Results = append(out.Results, resultOf(operation, result.Found[i]))
	}
	return out, awaitReplyRoom(ctx, out)
}

// withStoreCode gives the store's own errors their status. The client raises ValueError for the first, and
// ApplicationError for the second, as it does for a message that is too large.
func withStoreCode(err error) error {
	switch {
	case errors.Is(err, kv.ErrNoValue):
		return connect.NewError(connect.CodeFailedPrecondition, err)
	case errors.Is(err, records.ErrTooLarge), errors.Is(err, kv.ErrChangesDropped):
		return connect.NewError(connect.CodeResourceExhausted, err)
	}
	return err
}

var (
	getDetails    = map[skeinpb.Get_Detail]kv.Detail{skeinpb.Get_ITEMS: kv.WithValues, skeinpb.Get_KEYS: kv.WithKeys}
	deleteDetails = map[skeinpb.Delete_Detail]kv.Detail{skeinpb.Delete_ITEMS: kv.WithValues, skeinpb.Delete_KEYS: kv.WithKeys}
)

func operationsFrom(in []*skeinpb.Operation) (operations []kv.Operation, err error) {
	operations = make([]kv.Operation, len(in))
	for i, operation := range in {
		switch get, put, del := operation.GetGet(), operation.GetPut(), operation.GetDelete(); {
		case get != nil:
			operations[i] = kv.Get{Range: rangeFrom(get.GetStart(), get.GetEnd()), Detail: getDetails[get.GetDetail()]}
		case del != nil:
			operations[i] = kv.Delete{Range: rangeFrom(del.GetStart(), del.GetEnd()), Detail: deleteDetails[del.GetDetail()]}
		case put != nil:
			if operations[i], err = putFrom(put); err != nil {
				return nil, err
			}
		default:
			return nil, records.Refusal(records.ErrInvalid, "an operation must be a get, a put or a delete")
		}
	}
	return operations, nil
}

// rangeFrom follows Skein in taking a start of NUL for no start, so that the range holds the empty key.
func rangeFrom(start, end string) kv.Range {
	if start == "\x00" {
		start = ""
	}
	return kv.Range{Start: start, End: end, UTF16: true}
}

func putFrom(in *skeinpb.Put) (kv.Put, error) {
	put := kv.Put{Key: in.GetKey(), Value: in.GetValue(), KeepValue: in.GetKeepValue(), KeepOwner: in.GetKeepOwner()}
	if put.KeepValue && put.KeepOwner {
		return put, records.Refusal(records.ErrInvalid, "a put must set the value, the owner or both")
	}
	if owner := in.GetOwner(); owner != nil && !put.KeepOwner {
		if owner.GetService() == "" {
			return put, records.Refusal(records.ErrInvalid, "the owner names no service")
		}
		put.Owner = kv.Owner{Service: owner.GetService(), Index: int(owner.GetIndex())}
	}
	if in.GetReturnPrevious() {
		put.Detail = kv.WithValues
	}
	return put, nil
}

func resultOf(operation *skeinpb.Operation, found kv.Found) *skeinpb.OperationResult {
	count := int32(found.Count)
	if get := operation.GetGet(); get != nil {
		result := &skeinpb.GetResult{Count: count, Detail: get.GetDetail(), Entries: entriesOf(found.Entries, getDetails[get.GetDetail()])}
		return &skeinpb.OperationResult{Kind: &skeinpb.OperationResult_Get{Get: result}}
	}
	if del := operation.GetDelete(); del != nil {
		result := &skeinpb.DeleteResult{Count: count, Detail: del.GetDetail(), Entries: entriesOf(found.Entries, deleteDetails[del.GetDetail()])}
		return &skeinpb.OperationResult{Kind: &skeinpb.OperationResult_Delete{Delete: result}}
	}
	result := &skeinpb.PutResult{ReturnPrevious: operation.GetPut().GetReturnPrevious()}
	if len(found.Entries) > 0 {
		result.Previous = entriesOf(found.Entries, kv.WithValues)[0]
	}
	return &skeinpb.OperationResult{Kind: &skeinpb.OperationResult_Put{Put: result}}
}

func entriesOf(entries []*kv.Entry, detail kv.Detail) []*skeinpb.Entry {
	out := make([]*skeinpb.Entry, len(entries))
	for i, entry := range entries {
		if out[i] = (&skeinpb.Entry{Key: entry.Key}); detail == kv.WithValues {
			out[i].Value, out[i].Owner = entry.Value, ownerOf(entry)
		}
	}
	return out
}

// ownerOf returns nil for a key that is absent or has no owner. A container that belongs to no service
// goes by its id, with the index 0.
func ownerOf(entry *kv.Entry) *skeinpb.InstanceID {
	switch {
	case entry == nil || entry.Owner == kv.Owner{}:
		return nil
	case entry.Owner.Service == "":
		return &skeinpb.InstanceID{Service: entry.Owner.Container.String()}
	}
	return &skeinpb.InstanceID{Service: entry.Owner.Service, Index: int32(entry.Owner.Index)}
}

// holds tests a condition on an entry, which is nil if the key is absent. What is missing equals only what
// is missing too, and is neither less nor greater than anything.
func holds(condition *skeinpb.Condition, entry *kv.Entry) bool {
	var hasLeft, hasRight bool
	var order int
	if condition.GetField() == skeinpb.Condition_OWNER {
		left, right := ownerOf(entry), condition.GetOwner()
		hasLeft, hasRight = left != nil, right != nil
		order = cmp.Or(kv.CompareUTF16(left.GetService(), right.GetService()), cmp.Compare(left.GetIndex(), right.GetIndex()))
	} else {
		_, hasRight = condition.GetOperand().(*skeinpb.Condition_Value)
		if hasLeft = entry != nil; hasLeft {
			// Java's bytes are signed, so 0x80 and above come before 0.
			order = slices.CompareFunc(entry.Value, condition.GetValue(), func(a, b byte) int { return cmp.Compare(int8(a), int8(b)) })
		}
	}
	both := hasLeft && hasRight
	equal := both && order == 0 || !hasLeft && !hasRight
	switch condition.GetOperator() {
	case skeinpb.Condition_EQUAL:
		return equal
	case skeinpb.Condition_NOT_EQUAL:
		return !equal
	case skeinpb.Condition_LESS:
		return both && order < 0
	case skeinpb.Condition_LESS_EQUAL:
		return both && order <= 0
	case skeinpb.Condition_GREATER:
		return both && order > 0
	case skeinpb.Condition_GREATER_EQUAL:
		return both && order >= 0
	}
	return false
}
