package yarntest

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
)

// Named is the variant in which the first node is called NamedHost.
const Named Variant = "named"

// NamedHost is a name that Java, unlike localhost, has to look up. A Go program must call
// ResolveAllToLoopback before it dials it.
const NamedHost = "node1.test"

// ReadsHostsFile reports whether the daemons resolve names from the cluster's own files. Hadoop
// before 3.3 runs on JDK 8, which cannot.
func ReadsHostsFile() bool {
	return !regexp.MustCompile(`^(2|3\.[012])\.`).MatchString(os.Getenv("HADOOP_VERSION"))
}

// HideNamedHost makes the resource managers fail to resolve NamedHost, until restore is called.
func (c *Cluster) HideNamedHost(t testing.TB) (restore func()) {
	t.Helper()
	path := filepath.Join(c.ConfDir, "rm-hosts")
	known, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	return func() { require.NoError(t, os.WriteFile(path, known, 0o600)) }
}

// ResolveAllToLoopback makes this process take every name for 127.0.0.1, and ask no DNS server.
func ResolveAllToLoopback() {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answerWithLoopback(server)
		return client, nil
	}}
}

// answerWithLoopback answers one DNS query on a stream. On any error it hangs up, which fails the look-up.
func answerWithLoopback(conn net.Conn) {
	defer conn.Close()
	var size uint16
	if binary.Read(conn, binary.BigEndian, &size) != nil {
		return
	}
	var message dnsmessage.Message
	query := make([]byte, size)
	if _, err := io.ReadFull(conn, query); err != nil || message.Unpack(query) != nil {
		return
	}
	message.Response, message.RecursionAvailable = true, true
	if question := message.Questions[0]; question.Type == dnsmessage.TypeA {
		message.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
			Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
		}}
	}
	if reply, err := message.Pack(); err == nil {
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}
}
