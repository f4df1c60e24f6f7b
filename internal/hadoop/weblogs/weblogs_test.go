package weblogs

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin/bobbin/records"
)

const trailer = "End of LogType:stdout.\n*****\n\n"

// A node serves one log as a NodeManager does. It is the client's HTTP, so no port is opened.
type node struct {
	log string
	// growth is appended after each request.
	growth   string
	requests int
	sent     int
}

func (n *node) Do(request *http.Request) (*http.Response, error) {
	content := n.log
	if size, err := strconv.Atoi(request.URL.Query().Get("size")); err == nil {
		content = content[max(0, len(content)+size):]
	}
	reply := httptest.NewRecorder()
	fmt.Fprintf(reply, "Container: c on n\nLogAggregationType: LOCAL\n=====\nLogType:stdout\n"+
		"LogLastModifiedTime:Fri Dec 25 20:22:58 +0000 2026\nLogLength:%d\nLogContents:\n%s%s", len(n.log), content, trailer)
	n.requests, n.sent, n.log = n.requests+1, n.sent+len(content), n.log+n.growth
	return reply.Result(), nil
}

type canned struct {
	status int
	body   string
	url    *string
}

func (c canned) Do(request *http.Request) (*http.Response, error) {
	if c.url != nil {
		*c.url = request.URL.String()
	}
	return &http.Response{StatusCode: c.status, Status: strconv.Itoa(c.status), Body: io.NopCloser(strings.NewReader(c.body))}, nil
}

var container = records.Container{
	ID:          records.NewContainerID(records.AttemptID{Application: records.ApplicationID{ClusterTime: 1, Sequence: 1}, Number: 1}, 0, 2),
	NodeAddress: "node:8042",
}

func read(t *testing.T, client Client, offset int) (string, error) {
	content, err := client.ReadLog(t.Context(), container, "stdout", int64(offset))
	if err != nil {
		return "", err
	}
	defer content.Close()
	text, err := io.ReadAll(content)
	return string(text), err
}

func numbered(lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintln(&text, i)
	}
	return text.String()
}

func TestReadsFromAnyOffsetWithoutFetchingItAll(t *testing.T) {
	log := numbered(200_000) + "LogLength:3\nLogContents:\n" + trailer + "no newline"
	for _, offset := range []int{0, 1, firstWindow + 1, len(log) / 2, len(log) - firstWindow, len(log) - 1, len(log), len(log) + 9} {
		server := &node{log: log}
		got, err := read(t, Client{HTTP: server}, offset)
		require.NoError(t, err)
		want := log[min(offset, len(log)):]
		assert.True(t, want == got, "from %d", offset)
		assert.LessOrEqual(t, server.requests, 2)
		assert.Less(t, server.sent, len(want)+len(want)/8+40<<10)
	}
}

func TestCatchesUpWithAFileThatOutgrowsEveryWindow(t *testing.T) {
	server := &node{log: numbered(10_000), growth: numbered(500_000)}
	got, err := read(t, Client{HTTP: server}, 20_000)
	require.NoError(t, err)
	assert.True(t, got == server.log[20_000:len(server.log)-len(server.growth)])
}

func TestABrokenReplyIsAnError(t *testing.T) {
	got, err := read(t, Client{HTTP: canned{status: 200, body: "LogLength:10\nLogContents:\nabc"}}, 0)
	assert.Equal(t, "abc", got)
	assert.ErrorIs(t, err, records.ErrUnavailable)
	_, err = read(t, Client{HTTP: canned{status: 200, body: "<html>Please log in</html>\n"}}, 0)
	assert.ErrorContains(t, err, "no log header")
}

func TestListsOnlyLocalFiles(t *testing.T) {
	set := `<containerLogsInfo><containerLogInfo><fileName>%s</fileName><fileSize>12</fileSize></containerLogInfo>
		<logAggregationType>%s</logAggregationType></containerLogsInfo>`
	body := "<containerLogsInfoes>" + fmt.Sprintf(set, "stdout", "LOCAL") + fmt.Sprintf(set, "old", "AGGREGATED") + "</containerLogsInfoes>"
	files, err := Client{HTTP: canned{status: 200, body: body}}.LogFiles(t.Context(), container)
	require.NoError(t, err)
	assert.Equal(t, []records.LogFile{{Name: "stdout", Size: 12}}, files)
}

func TestRefusalsHaveTheirKind(t *testing.T) {
	remote := "<RemoteException><message>%s</message></RemoteException>"
	for reply, kind := range map[canned]error{
		{status: 404}: records.ErrNotFound,
		{status: 307}: records.ErrNotFound,
		{status: 503, body: fmt.Sprintf(remote, "HTTP 404 Not Found")}:                    records.ErrNotFound,
		{status: 500, body: fmt.Sprintf(remote, "webapp.NotFoundException: Unknown")}:     records.ErrNotFound,
		{status: 500, body: "User [bob] is not authorized to view the logs for that app"}: records.ErrDenied,
		{status: 401}: records.ErrDenied,
		{status: 502}: records.ErrUnavailable,
	} {
		_, err := read(t, Client{HTTP: reply}, 0)
		assert.ErrorIs(t, err, kind, "%+v", reply)
	}
}

func TestNamesStayTextInTheURL(t *testing.T) {
	var url string
	_, err := Client{HTTP: canned{status: 404, url: &url}, HTTPS: true}.ReadLog(t.Context(), container, "x/y?z", 0)
	require.ErrorIs(t, err, records.ErrNotFound)
	assert.Equal(t, "https://node:8042/ws/v1/node/containers/container_1_0001_01_000002/logs/x%252Fy%3Fz?", url)
}

func FuzzReply(f *testing.F) {
	f.Add("LogLength:3\nLogContents:\nabc"+trailer, 1)
	f.Add("LogLength:99999\nLogContents:\nabc", 5000)
	f.Fuzz(func(t *testing.T, body string, offset int) {
		got, _ := read(t, Client{HTTP: canned{status: 200, body: body}}, max(offset, 0))
		require.True(t, strings.Contains(body, got))
	})
}

func TestAReplyThatBreaksOffMayPass(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1000")
		fmt.Fprint(w, "<containerLogsInfoes>")
	}))
	defer server.Close()
	client, container := Client{HTTP: server.Client()}, records.Container{NodeAddress: server.Listener.Addr().String()}
	_, err := client.LogFiles(t.Context(), container)
	assert.ErrorIs(t, err, records.ErrUnavailable)
	_, err = client.ReadLog(t.Context(), container, "stdout", 0)
	assert.ErrorIs(t, err, records.ErrUnavailable)
}
