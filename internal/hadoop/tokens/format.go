package tokens

import (
	"bytes"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/bobbin/bobbin/internal/hadoop/writable"
)

// A token file is the magic, a version byte, and the credentials in that version's encoding.
const (
	magic           = "HDTS"
	versionWritable = 0
	versionProtobuf = 1
)

// Marshal encodes the credentials in the version that every Hadoop release reads.
func (c Credentials) Marshal() []byte {
	out := append([]byte(magic), versionWritable)
	out = writable.AppendInt(out, int64(len(c.Tokens)))
	for _, t := range c.Tokens {
		for _, field := range [][]byte{[]byte(t.alias()), t.Identifier, t.Password, []byte(t.Kind), []byte(t.Service)} {
			out = writable.AppendBytes(out, field)
		}
	}
	out = writable.AppendInt(out, int64(len(c.Secrets)))
	for _, s := range c.Secrets {
		out = writable.AppendBytes(writable.AppendBytes(out, []byte(s.Alias)), s.Value)
	}
	return out
}

// Parse decodes a token file of either version. The result shares memory with data.
func Parse(data []byte) (Credentials, error) {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok || len(rest) == 0 {
		return Credentials{}, errors.New("not a Hadoop token file")
	}
	var credentials Credentials
	var err error
	switch rest[0] {
	case versionWritable:
		err = credentials.parseWritable(rest[1:])
	case versionProtobuf:
		err = credentials.parseProtobuf(rest[1:])
	default:
		return Credentials{}, fmt.Errorf("token file of version %d: only versions 0 and 1 are known", rest[0])
	}
	if err != nil {
		return Credentials{}, fmt.Errorf("damaged token file: %w", err)
	}
	return credentials, nil
}

func (c *Credentials) parseWritable(data []byte) error {
	d := writable.NewDecoder(data)
	for n := d.Length(); n > 0 && d.Err() == nil; n-- {
		c.Tokens = append(c.Tokens, Token{
			Alias: string(d.Bytes()), Identifier: d.Bytes(), Password: d.Bytes(),
			Kind: string(d.Bytes()), Service: string(d.Bytes()),
		})
	}
	for n := d.Length(); n > 0 && d.Err() == nil; n-- {
		c.Secrets = append(c.Secrets, Secret{Alias: string(d.Bytes()), Value: d.Bytes()})
	}
	return d.Err()
}

// parseProtobuf reads one length-prefixed message whose fields 1 and 2 repeat the tokens and the
// secrets, each as an entry of alias (1), token (2) and secret (3).
func (c *Credentials) parseProtobuf(data []byte) error {
	message, n := protowire.ConsumeBytes(data)
	if n < 0 {
		return protowire.ParseError(n)
	}
	return eachField(message, func(number protowire.Number, value []byte) error {
		if number > 2 {
			return nil
		}
		entry, err := fields(value)
		if err != nil {
			return err
		}
		if number == 2 {
			c.Secrets = append(c.Secrets, Secret{Alias: string(entry[1]), Value: entry[3]})
			return nil
		}
		token, err := fields(entry[2])
		c.Tokens = append(c.Tokens, Token{
			Alias: string(entry[1]), Identifier: token[1], Password: token[2],
			Kind: string(token[3]), Service: string(token[4]),
		})
		return err
	})
}

func fields(message []byte) (map[protowire.Number][]byte, error) {
	found := map[protowire.Number][]byte{}
	return found, eachField(message, func(number protowire.Number, value []byte) error {
		found[number] = value
		return nil
	})
}

// eachField visits a message's length-delimited fields and skips the rest.
func eachField(message []byte, visit func(protowire.Number, []byte) error) error {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			if err := visit(number, value); err != nil {
				return err
			}
		}
		message = message[size:]
	}
	return nil
}
