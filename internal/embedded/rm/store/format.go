package store

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"go.etcd.io/bbolt"
)

// version is the format that this code writes, and the newest that it reads. Format 1 had no nodes
// and no checksum.
const version = 2

const (
	metaBucket        = "meta"
	applicationBucket = "applications"
	nodeBucket        = "nodes"
)

var (
	versionKey  = []byte("version")
	checksumKey = []byte("checksum")
)

// newerFormat is the error for a file that a later release wrote.
type newerFormat int

func (n newerFormat) Error() string {
	return fmt.Sprintf("a newer Bobbin wrote it in format %d, and this one reads up to %d: upgrade, or use another folder", int(n), version)
}

// checksum covers every record, because bbolt would not notice one that is altered or missing. It
// is the exclusive or of the records' hashes, so a write need not read the other records.
type checksum [sha256.Size]byte

// toggle adds a record to the checksum, or takes out one that is in it.
func (c *checksum) toggle(bucket string, key, value []byte) {
	hash := sha256.Sum256(bytes.Join([][]byte{[]byte(bucket), key, value}, []byte{0}))
	subtle.XORBytes(c[:], c[:], hash[:])
}

func checksumOf(tx *bbolt.Tx) []byte {
	var sum checksum
	for _, bucket := range []string{applicationBucket, nodeBucket} {
		for key, value := range entries(tx, bucket) {
			sum.toggle(bucket, key, value)
		}
	}
	return sum[:]
}

// entries yields a bucket's keys and values, and nothing if there is no such bucket.
func entries(tx *bbolt.Tx, name string) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		if bucket := tx.Bucket([]byte(name)); bucket != nil {
			cursor := bucket.Cursor()
			for key, value := cursor.First(); key != nil && yield(key, value); {
				key, value = cursor.Next()
			}
		}
	}
}

// checkFormat checks the format number and the checksum.
func checkFormat(tx *bbolt.Tx) error {
	const unused = 1 // This is the id of bbolt's last transaction in a file that it has just made.
	if tx.ID() == unused {
		return nil
	}
	meta := tx.Bucket([]byte(metaBucket))
	if meta == nil {
		return errors.New("it has no format number")
	}
	found, err := strconv.Atoi(string(meta.Get(versionKey)))
	switch stored := meta.Get(checksumKey); {
	case err != nil:
		return errors.New("its format number cannot be read")
	case found > version:
		return newerFormat(found)
	case tx.Bucket([]byte(applicationBucket)) == nil:
		return errors.New("it has no list of applications")
	case (found > 1 || stored != nil) && !bytes.Equal(stored, checksumOf(tx)):
		return errors.New("its records do not match their checksum")
	}
	return nil
}

// upgrade brings a new file, or a checked one of any format, to today's.
func upgrade(tx *bbolt.Tx) error {
	for _, name := range []string{metaBucket, applicationBucket, nodeBucket} {
		if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
			return err
		}
	}
	meta := tx.Bucket([]byte(metaBucket))
	return errors.Join(meta.Put(versionKey, []byte(strconv.Itoa(version))), meta.Put(checksumKey, checksumOf(tx)))
}

// A change sets one record, or removes it if the record is nil.
type change struct {
	bucket, key string
	record      any
}

func apply(tx *bbolt.Tx, changes []change) error {
	meta := tx.Bucket([]byte(metaBucket))
	sum := checksum(meta.Get(checksumKey))
	for _, c := range changes {
		bucket, key := tx.Bucket([]byte(c.bucket)), []byte(c.key)
		if old := bucket.Get(key); old != nil {
			sum.toggle(c.bucket, key, old)
		}
		if c.record == nil {
			if err := bucket.Delete(key); err != nil {
				return err
			}
			continue
		}
		value, err := json.Marshal(c.record)
		if err != nil {
			return err
		}
		sum.toggle(c.bucket, key, value)
		if err := bucket.Put(key, value); err != nil {
			return err
		}
	}
	return meta.Put(checksumKey, sum[:])
}
