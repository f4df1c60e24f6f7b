package kerberos

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/types"
)

// keytab is the keys of a file, in its order.
type keytab []keytabEntry

type keytabEntry struct {
	owner   principal
	written time.Time
	version uint32
	key     types.EncryptionKey
}

var errDamaged = errors.New("damaged")

func readKeytabFile(name string) ([]byte, error) {
	if kind, path, _ := strings.Cut(name, ":"); kind == "FILE" || kind == "WRFILE" {
		name = path
	}
	data, err := readFile(name)
	if err != nil {
		return nil, fmt.Errorf("read the keytab: %w", err)
	}
	return data, nil
}

// parseKeytab reads both versions of the format. As MIT does, it keeps the entries that come before
// any damage.
//
//	05 | version | records
//	record: size (4) | entry, or a hole if the size is negative. A size of zero ends the file.
func parseKeytab(data []byte) (keytab, error) {
	file := bigEndian(data)
	magic, version := file.uint8(), file.uint8()
	if magic != 5 || version != 1 && version != 2 {
		return nil, errDamaged
	}
	if version == 1 {
		file.order = binary.NativeEndian
	}
	var keys keytab
	for size := int32(file.uint32()); size != 0; size = int32(file.uint32()) {
		if size < 0 {
			file.bytes(uint32(-size))
			continue
		}
		record := &fields{rest: file.bytes(uint32(size)), order: file.order}
		entry := parseKeytabEntry(record, version)
		if record.short || len(entry.owner.name.NameString) == 0 {
			break
		}
		keys = append(keys, entry)
	}
	if len(keys) == 0 {
		return nil, errDamaged
	}
	return keys, nil
}

// parseKeytabEntry reads the following. Version 1 counts the realm among the components, and has no
// type of name.
//
//	count (2) | realm | components | name's type (4) | time (4) | key version (1) | key's type (2) | key | [key version (4)]
func parseKeytabEntry(record *fields, version uint8) (entry keytabEntry) {
	count := uint32(record.uint16())
	if version == 1 {
		count--
	}
	entry.owner.realm = string(record.sized16())
	name := &entry.owner.name
	record.repeat(count, func() { name.NameString = append(name.NameString, string(record.sized16())) })
	if name.NameType = nametype.KRB_NT_PRINCIPAL; version > 1 {
		name.NameType = int32(record.uint32())
	}
	entry.written, entry.version = record.time(), uint32(record.uint8())
	entry.key = types.EncryptionKey{KeyType: int32(int16(record.uint16())), KeyValue: record.sized16()}
	// Zero is the padding of an entry that has been written into a larger hole.
	if len(record.rest) >= 4 {
		if whole := record.uint32(); whole != 0 {
			entry.version = whole
		}
	}
	return entry
}

func (k keytab) marshal() []byte {
	file := []byte{5, 2}
	for _, entry := range k {
		record := binary.BigEndian.AppendUint16(nil, uint16(len(entry.owner.name.NameString)))
		record = appendSized16(record, []byte(entry.owner.realm))
		for _, component := range entry.owner.name.NameString {
			record = appendSized16(record, []byte(component))
		}
		record = binary.BigEndian.AppendUint32(record, uint32(entry.owner.name.NameType))
		record = binary.BigEndian.AppendUint32(record, uint32(entry.written.Unix()))
		record = binary.BigEndian.AppendUint16(append(record, byte(entry.version)), uint16(entry.key.KeyType))
		record = binary.BigEndian.AppendUint32(appendSized16(record, entry.key.KeyValue), entry.version)
		file = appendSized32(file, record)
	}
	return file
}

// of returns one principal's entries.
func (k keytab) of(owner principal) keytab {
	return slices.DeleteFunc(slices.Clone(k), func(entry keytabEntry) bool { return !entry.owner.equal(owner) })
}

// newest returns the latest of the entries that accept takes.
func (k keytab) newest(accept func(keytabEntry) bool) (newest keytabEntry, found bool) {
	for _, entry := range k {
		if accept(entry) && (!found || entry.isNewerThan(newest)) {
			newest, found = entry, true
		}
	}
	return newest, found
}

// isNewerThan allows for tools that keep only one byte of the version, which starts again after 255.
func (e keytabEntry) isNewerThan(other keytabEntry) bool {
	wrapped := func(low, high keytabEntry) bool {
		return low.version < 128 && high.version > 240 && !low.written.Before(high.written)
	}
	return wrapped(e, other) || !wrapped(other, e) && e.version > other.version
}

// key returns the latest key of a type.
func (k keytab) key(enctype int32) (types.EncryptionKey, bool) {
	entry, found := k.newest(func(entry keytabEntry) bool { return entry.key.KeyType == enctype && isUsable(entry.key) })
	return entry.key, found
}

// isCurrent reports whether the latest version of the keys has one of this type.
func (k keytab) isCurrent(enctype int32) bool {
	latest, _ := k.newest(func(keytabEntry) bool { return true })
	return slices.ContainsFunc(k, func(entry keytabEntry) bool { return entry.version == latest.version && entry.key.KeyType == enctype })
}
