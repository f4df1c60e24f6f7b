package store

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/records"
)

// victim is a store with branch pages, free pages, and a record that fills several pages.
type victim struct {
	t        *testing.T
	path     string
	whole    []byte
	contents Contents
	refusals int
}

func newVictim(t *testing.T) *victim {
	v := &victim{t: t, path: filepath.Join(t.TempDir(), "applications.db")}
	s, err := Open(v.path)
	require.NoError(t, err)
	long := sample(100)
	long.Application.Diagnostics = strings.Repeat("x", 2*os.Getpagesize())
	all := []Record{long}
	for i := range int32(12) {
		all = append(all, sample(i+1))
	}
	require.NoError(t, s.Update(all, nil))
	require.NoError(t, s.SaveNode(Node{Spec: wire.NodeSpec{Name: "node1"}, Excluded: true}))
	require.NoError(t, s.Update([]Record{sample(50)}, []records.ApplicationID{sample(3).Application.ID}))
	v.contents, err = s.Load()
	require.NoError(t, err)
	var used int64
	require.NoError(t, s.db.View(func(tx *bbolt.Tx) error { used = tx.Size(); return nil }))
	require.NoError(t, s.Close())
	v.whole, err = os.ReadFile(v.path)
	require.NoError(t, err)
	v.whole = v.whole[:used]
	return v
}

// try checks that a damaged copy is refused and left alone, or else has lost nothing.
func (v *victim) try(data []byte, what string, offset int) {
	t := v.t
	require.NoError(t, os.WriteFile(v.path, data, 0o600))
	s, err := Open(v.path)
	if err != nil {
		v.refusals++
		require.ErrorContains(t, err, v.path, "%s at %d", what, offset)
		require.Regexp(t, "restore it from a backup|upgrade, or use another folder", err.Error(), "%s at %d", what, offset)
		after, err := os.ReadFile(v.path)
		require.NoError(t, err)
		require.True(t, bytes.Equal(data, after), "%s at %d: the file was changed", what, offset)
		return
	}
	defer s.Close()
	contents, err := s.Load()
	require.NoError(t, err, "%s at %d", what, offset)
	require.Equal(t, v.contents, contents, "%s at %d", what, offset)
}

func (v *victim) overwrite(offset int, with []byte, what string) {
	data := slices.Clone(v.whole)
	copy(data[offset:], with)
	v.try(data, what, offset)
}

func TestAStoreThatIsCutShortIsRefused(t *testing.T) {
	v, tries := newVictim(t), 0
	for size := 0; size < len(v.whole); size += 512 {
		v.try(v.whole[:size], "cut", size)
		v.try(v.whole[:size+17], "cut", size+17)
		tries += 2
	}
	assert.Equal(t, tries, v.refusals)
}

func TestADamagedPageIsRefusedOrHarmless(t *testing.T) {
	v, pageSize := newVictim(t), os.Getpagesize()
	random := rand.NewChaCha8([32]byte{})
	noise := make([]byte, pageSize)
	for page := 0; page < len(v.whole); page += pageSize {
		_, _ = random.Read(noise)
		v.overwrite(page, noise, "noise")
		v.overwrite(page+entrySize, noise[entrySize:], "noise after the header")
		v.overwrite(page, make([]byte, pageSize), "zeros")
		v.overwrite(page, v.whole[len(v.whole)-pageSize:], "another page")
		v.overwrite(page+entrySize+8, binary.NativeEndian.AppendUint64(nil, uint64(page/pageSize)), "a page that is its own child")
		// The headers and offsets are at the start of a page, so more bits are changed there.
		for at := 0; at < pageSize; at += 1 + at/12 {
			v.overwrite(page+at, []byte{v.whole[page+at] ^ 1<<(noise[at]%8)}, "one bit")
		}
	}
	assert.Greater(t, v.refusals, 100)
}

func TestDamageToAnOpenStoreIsAnError(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows refuses to cut a mapped file short.")
	}
	v := newVictim(t)
	s, err := Open(v.path)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(v.path, 100))
	for range 2 {
		err = s.Update([]Record{sample(1)}, nil)
		assert.ErrorIs(t, err, ErrDamaged)
		assert.ErrorContains(t, err, v.path)
	}
	assert.ErrorIs(t, s.Close(), ErrDamaged)
}
