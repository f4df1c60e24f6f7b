package hdfs

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/records"
)

// ErrEncrypted is a file of an encryption zone whose key or cipher is not to be had.
var ErrEncrypted = errors.New("it is in an encryption zone")

// counterCipher is AES in counter mode, which can start anywhere in a file.
type counterCipher struct {
	block cipher.Block
	iv    []byte
}

func newCounterCipher(suite hdfspb.CipherSuite, key, iv []byte) (*counterCipher, error) {
	if suite != hdfspb.CipherSuite_AES_CTR_NOPADDING {
		return nil, fmt.Errorf("its cipher is %v, but Bobbin has only AES", suite)
	}
	if len(iv) != aes.BlockSize {
		return nil, fmt.Errorf("the cipher's initial value has %d bytes, not %d", len(iv), aes.BlockSize)
	}
	block, err := aes.NewCipher(key)
	return &counterCipher{block, iv}, err
}

// at returns the key stream from an offset on.
func (c *counterCipher) at(offset int64) cipher.Stream {
	low, carry := bits.Add64(binary.BigEndian.Uint64(c.iv[8:]), uint64(offset/aes.BlockSize), 0)
	counter := binary.BigEndian.AppendUint64(nil, binary.BigEndian.Uint64(c.iv)+carry)
	stream := cipher.NewCTR(c.block, binary.BigEndian.AppendUint64(counter, low))
	skipped := make([]byte, offset%aes.BlockSize)
	stream.XORKeyStream(skipped, skipped)
	return stream
}

// fileCipher returns nil for a file outside any encryption zone. Its errors need no explaining.
func (c *Client) fileCipher(ctx context.Context, name string, info *hdfspb.FileEncryptionInfo) (fileCipher *counterCipher, err error) {
	if info == nil {
		return nil, nil
	}
	key, err := c.options.DecryptKey(ctx, info)
	if err == nil {
		fileCipher, err = newCounterCipher(info.GetSuite(), key, info.Iv)
	}
	switch {
	case err == nil:
		return fileCipher, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, records.ErrUnavailable):
		return nil, fmt.Errorf("getting the key of %s: %w", name, err)
	}
	return nil, fmt.Errorf("cannot use %s: %w, with the key %q: %w", name, ErrEncrypted, info.GetKeyName(), err)
}
