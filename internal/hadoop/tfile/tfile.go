// Package tfile reads the files to which YARN's nodes upload container logs after an application
// has ended. They are in TFile, Hadoop's format for key-value records. Each container has one
// record, which holds all its log files.
package tfile

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/records"
)

// ErrUnsupported is a file in another format, version or compression.
var ErrUnsupported = errors.New("unsupported log format")

// A Log is one log file of one container, and where it lies in the TFile.
type Log struct {
	Container records.ContainerID
	records.LogFile

	block block
	// The record's value starts at valueAt in the block, and the content at
	// contentAt in the value.
	valueAt, contentAt int64
}

// Index lists the logs in a TFile, in its order. It holds none of their content.
func Index(file io.ReaderAt, size int64) ([]Log, error) {
	blocks, err := dataBlocks(file, size)
	if err != nil {
		return nil, err
	}
	var logs []Log
	for _, b := range blocks {
		content, err := b.open(file)
		for err == nil && content.position < content.size {
			logs, err = appendRecord(logs, b, content)
		}
		if err != nil {
			return nil, fmt.Errorf("block at %d: %w", b.offset, unexpected(err))
		}
	}
	return logs, nil
}

func appendRecord(logs []Log, b block, content *cursor) ([]Log, error) {
	key, err := readString(content)
	if err != nil {
		return nil, err
	}
	name, err := readUTF(strings.NewReader(key))
	if err != nil {
		return nil, err
	}
	log := Log{block: b, valueAt: content.position}
	body := &value{block: content}
	if log.Container, err = records.ParseContainerID(name); err != nil {
		return logs, body.drain() // the version, the owner or the ACLs
	}
	for {
		if log.Name, err = readUTF(body); errors.Is(err, io.EOF) {
			return logs, nil
		} else if err != nil {
			return nil, err
		}
		length, err := readUTF(body)
		if err != nil {
			return nil, err
		}
		if log.Size, err = strconv.ParseInt(length, 10, 64); err != nil || log.Size < 0 {
			return nil, fmt.Errorf("the length of %q in %s is %q", log.Name, log.Container, length)
		}
		log.contentAt = body.position
		if err := body.skip(log.Size); err != nil {
			return nil, err
		}
		logs = append(logs, log)
	}
}

// Open returns the log's bytes from offset on, out of the file that was indexed.
func (l Log) Open(file io.ReaderAt, offset int64) (io.Reader, error) {
	offset = min(max(offset, 0), l.Size)
	content, err := l.block.open(file)
	if err != nil {
		return nil, err
	}
	if err := content.skip(l.valueAt); err != nil {
		return nil, err
	}
	body := &value{block: content}
	if err := body.skip(l.contentAt + offset); err != nil {
		return nil, err
	}
	return io.LimitReader(body, l.Size-offset), nil
}
