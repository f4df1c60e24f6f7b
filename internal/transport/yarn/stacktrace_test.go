package yarn

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFailedFetchIsOneLine(t *testing.T) {
	const (
		fetching = "\n\tat org.apache.hadoop.yarn.util.FSDownload.call(FSDownload.java:430)\n\t... 10 more\n"
		wrapped  = "java.lang.reflect.UndeclaredThrowableException" + fetching +
			"Caused by: org.apache.hadoop.yarn.exceptions.YarnException: Download and unpack failed" + fetching + "Caused by: "
		other = "java.io.IOException: no space\n\tat org.apache.Other.call(Other.java:1)\n"
	)
	for diagnostics, want := range map[string]string{
		wrapped + "java.io.IOException: Truncated ZIP file\n\tat org.apache.hadoop.fs.FileUtil.unZip(FileUtil.java:746)" + fetching + "For more": "The node cannot unpack an archive: Truncated ZIP file\nFor more",

		wrapped + "java.io.IOException: Error executing command. gzip -dc | (cd '/l/filecache/10_tmp/env.tgz' && tar -x ) Process exited with exit code 2." +
			"\n\tat org.apache.hadoop.fs.FileUtil.unTar(FileUtil.java:900)" + fetching: "The node cannot unpack env.tgz: it is cut short, damaged or not what its name says, or the node's disk is full\n",

		"File does not exist: /a\njava.io.FileNotFoundException: File does not exist: /a" + fetching: "The node cannot fetch a file: File does not exist: /a\n",
		"[2026-01-01 00:00:00.000]java.io.IOException: Resource /a changed" + fetching:               "[2026-01-01 00:00:00.000]The node cannot fetch a file: Resource /a changed\n",
		other: other,

		wrapped + "org.apache.hadoop.security.token.SecretManager$InvalidToken: token (1) is expired" + fetching: "The node cannot fetch a file: token (1) is expired\n",
		wrapped + "org.apache.hadoop.ipc.RemoteException(a.b.C$InvalidToken): token (1) is expired" + fetching:   "The node cannot fetch a file: token (1) is expired\n",

		"tar: Unexpected EOF\ntar: exiting now\nExitCodeException exitCode=2: \ngzip: /l/filecache/10_tmp/tmp_env.tgz: unexpected end of file\ntar: exiting now\n" +
			"\n\tat org.apache.hadoop.fs.FileUtil.unTar(FileUtil.java:900)" + fetching: "The node cannot unpack env.tgz: it is cut short, damaged or not what its name says, or the node's disk is full\n",
	} {
		assert.Equal(t, want, withoutFetchTrace(diagnostics))
	}
}
