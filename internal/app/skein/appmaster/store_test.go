package appmaster

import (
	"bytes"
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/reconcile"
	"github.com/bobbin/bobbin/internal/app/skein/rpc"
	"github.com/bobbin/bobbin/internal/app/skein/skeinpb"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/app/state"
	"github.com/bobbin/bobbin/records"
)

// A servedStore is the store of an application whose service web has two instances, and no container.
type servedStore struct {
	t      *testing.T
	state  *state.State
	server *httptest.Server
	end    context.CancelFunc
}

func serveStore(t *testing.T) *servedStore {
	app := spec.New()
	app.Services["web"] = spec.NewService()
	app.Services["web"].Instances = 2
	ctx, end := context.WithCancel(t.Context())
	s, err := state.New(ctx, records.AttemptID{Number: 1}, app, func(s *spec.Spec) *spec.Spec { return s }, nil)
	require.NoError(t, err)
	var loop sync.WaitGroup
	loop.Go(func() {
		for ctx.Err() == nil {
			s.Commit(s.BeginStep())
			select {
			case <-s.Due():
			case <-ctx.Done():
			}
		}
	})
	calls := http.NewServeMux()
	(&Service{State: s}).addStoreCalls(calls)
	server := httptest.NewUnstartedServer(calls)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(func() { loop.Wait(); server.Close() })
	return &servedStore{t, s, server, end}
}

func storeCaller[In, Out any](s *servedStore, name string) *connect.Client[In, Out] {
	return connect.NewClient[In, Out](s.server.Client(), s.server.URL+rpc.MasterService+name, connect.WithGRPC(), connect.WithReadMaxBytes(rpc.MaxMessageBytes))
}

func callStore[Out, In any](s *servedStore, name string, in *In) (*Out, error) {
	response, err := storeCaller[In, Out](s, name).CallUnary(s.t.Context(), connect.NewRequest(in))
	if err != nil {
		return nil, err
	}
	return response.Msg, nil
}

func (s *servedStore) put(put *skeinpb.Put) *skeinpb.PutResult {
	result, err := callStore[skeinpb.PutResult](s, "PutKey", put)
	require.NoError(s.t, err)
	return result
}

func (s *servedStore) keys(start, end string) []string {
	result, err := callStore[skeinpb.GetResult](s, "GetRange", &skeinpb.Get{Start: start, End: end, Detail: skeinpb.Get_KEYS})
	require.NoError(s.t, err)
	require.Len(s.t, result.GetEntries(), int(result.GetCount()))
	return keysOfEntries(result.GetEntries())
}

func keysOfEntries(entries []*skeinpb.Entry) (keys []string) {
	for _, entry := range entries {
		keys = append(keys, entry.GetKey())
	}
	return keys
}

func webInstance(index int32) *skeinpb.InstanceID {
	return &skeinpb.InstanceID{Service: "web", Index: index}
}

func TestStoreRangesFollowJava(t *testing.T) {
	s, all := serveStore(t), []string{"", "\n", "a", "b", "😀", "\uFF21"}
	for _, key := range all {
		s.put(&skeinpb.Put{Key: key})
	}
	assert.Equal(t, all, s.keys("", ""))
	assert.Equal(t, all[:3], s.keys("\x00", "b"))
	assert.Equal(t, all[3:5], s.keys("b", "\uFF21"))
	assert.Empty(t, s.keys("b", "a"))
	deleted, err := callStore[skeinpb.DeleteResult](s, "DeleteRange", &skeinpb.Delete{Start: "😀", Detail: skeinpb.Delete_KEYS})
	require.NoError(t, err)
	assert.Equal(t, all[4:], keysOfEntries(deleted.GetEntries()))
	assert.Equal(t, all[:4], s.keys("", ""))
}

func TestStoreConditionsFollowJava(t *testing.T) {
	s := serveStore(t)
	s.put(&skeinpb.Put{Key: "owned", Value: []byte{0x80}, Owner: webInstance(1)})
	s.put(&skeinpb.Put{Key: "empty"})
	value := func(key string, operand ...byte) *skeinpb.Condition {
		return &skeinpb.Condition{Key: key, Operand: &skeinpb.Condition_Value{Value: operand}}
	}
	owner := func(key string, index int32) *skeinpb.Condition {
		return &skeinpb.Condition{Key: key, Field: skeinpb.Condition_OWNER, Operand: &skeinpb.Condition_Owner{Owner: webInstance(index)}}
	}
	for condition, wanted := range map[*skeinpb.Condition]string{
		value("owned", 1): "!= < <=", value("owned", 0x80): "== <= >=", value("owned"): "!= > >=", value("empty"): "== <= >=",
		value("absent"): "!=", {Key: "absent"}: "==", {Key: "empty"}: "!=",
		owner("owned", 10): "!= < <=", owner("owned", 1): "== <= >=", owner("empty", 0): "!=", {Key: "empty", Field: skeinpb.Condition_OWNER}: "==",
	} {
		var holding []string
		for operator, sign := range strings.Fields("== != < <= > >=") {
			condition.Operator = skeinpb.Condition_Operator(operator)
			result, err := callStore[skeinpb.TransactionResult](s, "Transaction", &skeinpb.Transaction{Conditions: []*skeinpb.Condition{condition}})
			require.NoError(t, err)
			if result.GetSucceeded() {
				holding = append(holding, sign)
			}
		}
		assert.Equal(t, wanted, strings.Join(holding, " "), condition)
	}
}

func TestStoreRefusalsHaveSkeinsCodesAndChangeNothing(t *testing.T) {
	s := serveStore(t)
	s.put(&skeinpb.Put{Key: "goes", Owner: webInstance(1)})
	s.put(&skeinpb.Put{Key: "stays", Value: []byte("v"), Owner: webInstance(1)})
	s.put(&skeinpb.Put{Key: "stays", KeepValue: true, Owner: webInstance(0)})
	previous := s.put(&skeinpb.Put{Key: "stays", KeepOwner: true, ReturnPrevious: true}).GetPrevious()
	assert.Equal(t, "v web", string(previous.GetValue())+" "+previous.GetOwner().GetService())
	s.state.Update(func(r *reconcile.Reconciler, _ time.Time) {
		assert.NoError(t, r.Scale("web", api.Scale{Instances: new(1), Remove: []string{"web_1"}}))
	})
	for put, code := range map[*skeinpb.Put]connect.Code{
		{Key: "absent", KeepValue: true}:                 connect.CodeFailedPrecondition,
		{Key: "stays", KeepValue: true, KeepOwner: true}: connect.CodeInvalidArgument,
		{Owner: webInstance(1)}:                          connect.CodeInvalidArgument,
		{Owner: webInstance(2)}:                          connect.CodeInvalidArgument,
		{Owner: &skeinpb.InstanceID{Service: "other"}}:   connect.CodeInvalidArgument,
		{Owner: &skeinpb.InstanceID{}}:                   connect.CodeInvalidArgument,
	} {
		_, err := callStore[skeinpb.TransactionResult](s, "Transaction", &skeinpb.Transaction{OnSuccess: []*skeinpb.Operation{
			{Kind: &skeinpb.Operation_Put{Put: &skeinpb.Put{Key: "first"}}}, {Kind: &skeinpb.Operation_Put{Put: put}},
		}})
		assert.Equal(t, code, connect.CodeOf(err), put)
	}
	assert.Equal(t, []string{"stays"}, s.keys("", ""))

	large := bytes.Repeat([]byte("v"), rpc.MaxMessageBytes-100)
	s.put(&skeinpb.Put{Key: "a", Value: large})
	s.put(&skeinpb.Put{Key: "b", Value: large})
	_, err := callStore[skeinpb.DeleteResult](s, "DeleteRange", &skeinpb.Delete{Detail: skeinpb.Delete_ITEMS})
	assert.Equal(t, connect.CodeResourceExhausted, connect.CodeOf(err))
	got, err := callStore[skeinpb.GetResult](s, "GetRange", &skeinpb.Get{End: "b"})
	require.NoError(t, err)
	assert.True(t, bytes.Equal(large, got.GetEntries()[0].GetValue()))
}

type clientStream = connect.BidiStreamForClient[skeinpb.WatchCommand, skeinpb.WatchNews]

func (s *servedStore) watch(watches ...*skeinpb.BeginWatch) *clientStream {
	stream := storeCaller[skeinpb.WatchCommand, skeinpb.WatchNews](s, "Watch").CallBidiStream(s.t.Context())
	s.t.Cleanup(func() { _, _ = stream.CloseRequest(), stream.CloseResponse() })
	for i, begin := range watches {
		require.NoError(s.t, stream.Send(&skeinpb.WatchCommand{Kind: &skeinpb.WatchCommand_Begin{Begin: begin}}))
		s.expect(stream, "BEGUN "+strconv.Itoa(i))
	}
	return stream
}

func (s *servedStore) expect(stream *clientStream, lines ...string) {
	for _, line := range lines {
		news, err := stream.Receive()
		require.NoError(s.t, err)
		words := append([]string{news.GetKind().String(), strconv.Itoa(int(news.GetWatch()))}, keysOfEntries(news.GetEntries())...)
		require.Equal(s.t, line, strings.Join(words, " "))
	}
}

func TestWatchesGetTheirChangesInOrder(t *testing.T) {
	s := serveStore(t)
	s.put(&skeinpb.Put{Key: "a0"})
	stream := s.watch(&skeinpb.BeginWatch{Start: "a", End: "b"},
		&skeinpb.BeginWatch{Changes: skeinpb.BeginWatch_DELETE}, &skeinpb.BeginWatch{Start: "b", End: "b\x00", Changes: skeinpb.BeginWatch_PUT})
	for _, key := range []string{"b", "c", "a1"} {
		s.put(&skeinpb.Put{Key: key})
	}
	_, err := callStore[skeinpb.DeleteResult](s, "DeleteRange", &skeinpb.Delete{})
	require.NoError(t, err)
	s.expect(stream, "PUT 2 b", "PUT 0 a1", "DELETE 0 a0 a1", "DELETE 1 a0 a1 b c")

	require.NoError(t, stream.Send(&skeinpb.WatchCommand{Kind: &skeinpb.WatchCommand_End{End: &skeinpb.EndWatch{Watch: 0}}}))
	s.expect(stream, "ENDED 0")
	s.put(&skeinpb.Put{Key: "a2"})
	s.put(&skeinpb.Put{Key: "b"})
	s.end()
	s.expect(stream, "PUT 2 b")
	_, err = stream.Receive()
	assert.Equal(t, connect.CodeUnavailable, connect.CodeOf(err))
}

func TestAWatchThatIsNotReadIsDroppedWithoutAGap(t *testing.T) {
	s := serveStore(t)
	stream, value := s.watch(&skeinpb.BeginWatch{}), make([]byte, 2<<20)
	_, _ = rand.Read(value)                          // It never fails. A value that compresses would fit in the buffers.
	const puts = 2 * api.KeptChangeBytes / (2 << 20) // The connection's buffers take less than half of these.
	for i := range puts {
		value[0] = byte(i)
		s.put(&skeinpb.Put{Key: "k", Value: value})
	}
	for i := range puts {
		news, err := stream.Receive()
		if err != nil {
			assert.Equal(t, connect.CodeResourceExhausted, connect.CodeOf(err))
			assert.ErrorContains(t, err, "too far behind")
			return
		}
		require.EqualValues(t, i, news.GetEntries()[0].GetValue()[0])
	}
	assert.Fail(t, "the master has kept every change")
}
