package hdfs

import (
	"io/fs"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/internal/hadoop/ipc/ipctest"
	"github.com/bobbin/bobbin/internal/hadoop/pb"
	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/records"
)

func TestARepeatAfterAFailoverIsTheSameCall(t *testing.T) {
	withFake(t, 0, func(t *testing.T, h *fakeHDFS, _ *Client) {
		var tries []*pb.RpcRequestHeader
		h.intercept = func(address string, call ipctest.Call) bool {
			switch tries = append(tries, call.Header); {
			case address == "nn1":
				call.HangUp(nil)
			case len(tries) == 2:
				call.Throw("org.apache.hadoop.ipc.StandbyException", "not yet active")
			default:
				return false
			}
			return true
		}
		c := New(h.options("nn1", "nn2"))
		defer c.Close()
		require.NoError(t, c.Rename(t.Context(), "/a", "/b"))
		require.Len(t, tries, 4)
		for i, try := range tries {
			assert.Equal(t, tries[0].ClientId, try.ClientId)
			assert.Equal(t, tries[0].GetCallId(), try.GetCallId())
			assert.EqualValues(t, i, try.GetRetryCount())
		}
		require.NoError(t, c.Rename(t.Context(), "/b", "/c"))
		require.Len(t, tries, 5, "the active name node is asked first")
		assert.NotEqual(t, tries[0].GetCallId(), tries[4].GetCallId())
	})
}

func TestAFrozenNameNodeCostsHalfASecond(t *testing.T) {
	withFake(t, 3, func(t *testing.T, h *fakeHDFS, _ *Client) {
		h.intercept = func(address string, _ ipctest.Call) bool { return address == "nn1" }
		c, began := New(h.options("nn1", "nn2")), time.Now()
		defer c.Close()
		put(t, c, []byte("x"))
		assert.Equal(t, retry.Silence, time.Since(began))
	})
}

func TestARepeatThatTheNameNodeHasForgotten(t *testing.T) {
	withFake(t, 0, func(t *testing.T, h *fakeHDFS, c *Client) {
		h.intercept = func(_ string, call ipctest.Call) bool {
			switch {
			case call.Method == "getServerDefaults":
				return false
			case call.Method == "getFileInfo":
				call.Reply(&hdfspb.GetFileInfoResponse{Fs: &hdfspb.HdfsFileStatus{}})
			case call.Header.GetRetryCount() == 0:
				call.HangUp(nil)
			case call.Method == "create":
				call.Throw("org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException", "taken")
			default:
				call.Throw("java.io.FileNotFoundException", "rename source /a is not found.")
			}
			return true
		}
		assert.NoError(t, c.Rename(t.Context(), "/a", "/b"))
		_, err := c.Create(t.Context(), fileName, 0o600)
		assert.ErrorIs(t, err, ErrCutOff)
	})
}

func TestExceptionsHaveTheirKinds(t *testing.T) {
	for class, want := range map[string]error{
		"java.io.FileNotFoundException":                               fs.ErrNotExist,
		"org.apache.hadoop.security.AccessControlException":           fs.ErrPermission,
		"org.apache.hadoop.fs.ParentNotDirectoryException":            syscall.ENOTDIR,
		"org.apache.hadoop.security.authorize.AuthorizationException": records.ErrDenied,
		"org.apache.hadoop.hdfs.server.namenode.SafeModeException":    records.ErrUnavailable,
		"org.apache.hadoop.ipc.RetriableException":                    records.ErrUnavailable,
	} {
		withFake(t, 0, func(t *testing.T, h *fakeHDFS, c *Client) {
			h.intercept = func(_ string, call ipctest.Call) bool { call.Throw(class, "its reason"); return true }
			began := time.Now()
			err := c.MkdirAll(t.Context(), "/folder")
			assert.ErrorIs(t, err, want)
			assert.ErrorContains(t, err, "its reason")
			assert.Equal(t, want == records.ErrUnavailable, time.Since(began) == waitLimit, class) //nolint:errorlint // It is the table's own value.
		})
	}
}

func TestAListingJoinsItsPagesInOrder(t *testing.T) {
	withFake(t, 0, func(t *testing.T, h *fakeHDFS, c *Client) {
		following := map[string]string{"": "é", "é": "a", "a": "b"}
		h.intercept = func(_ string, call ipctest.Call) bool {
			name := following[string(decode[hdfspb.GetListingRequest](h, call).StartAfter)]
			call.Reply(&hdfspb.GetListingResponse{DirList: &hdfspb.DirectoryListing{
				PartialListing: []*hdfspb.HdfsFileStatus{{Path: []byte(name)}}, RemainingEntries: new(uint32(len(following[name]))),
			}})
			return true
		}
		entries, err := c.List(t.Context(), "/folder")
		require.NoError(t, err)
		require.Len(t, entries, 3)
		assert.Equal(t, "abé", entries[0].Name()+entries[1].Name()+entries[2].Name())
	})
}

func TestSealGivesASlowRecoveryTimeToFinish(t *testing.T) {
	withFake(t, 0, func(t *testing.T, h *fakeHDFS, c *Client) {
		var started time.Time
		h.intercept = func(_ string, call ipctest.Call) bool {
			if call.Method == "recoverLease" {
				started = time.Now()
			}
			call.Reply(&hdfspb.IsFileClosedResponse{Result: new(time.Since(started) > 12*time.Second)})
			return true
		}
		require.NoError(t, c.Seal(t.Context(), fileName))
		assert.Equal(t, 2, h.count("recoverLease"))
	})
}

func TestBuiltInPoliciesAreKnownByTheirIDs(t *testing.T) {
	// The order is that of the ids in Hadoop's SystemErasureCodingPolicies.
	for i, name := range []string{"RS-6-3-1024k", "RS-3-2-1024k", "RS-LEGACY-6-3-1024k", "XOR-2-1-1024k", "RS-10-4-1024k"} {
		assert.Equal(t, name, inFull(&hdfspb.ErasureCodingPolicy{Id: new(uint32(i + 1))}).GetName())
	}
}

func TestHadoop2HasNoErasureCoding(t *testing.T) {
	withFake(t, 0, func(t *testing.T, _ *fakeHDFS, c *Client) {
		policy, err := c.ErasureCoding(t.Context(), "/")
		assert.NoError(t, err)
		assert.Empty(t, policy)
	})
}
