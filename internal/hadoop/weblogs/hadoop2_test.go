package weblogs

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// hadoop2Node answers about an unknown container as a node of Hadoop 2.10 does.
type hadoop2Node struct{}

func (hadoop2Node) Do(request *http.Request) (*http.Response, error) {
	reply, status := httptest.NewRecorder(), http.StatusNotFound
	if request.Header.Get("Accept") == "application/xml" {
		reply.Header().Set("Content-Type", "text/html; charset=iso-8859-1")
		status = http.StatusInternalServerError
	}
	reply.WriteHeader(status)
	return reply.Result(), nil
}

func TestHadoop2HidesAnErrorFromXML(t *testing.T) {
	ended, err := Client{HTTP: hadoop2Node{}}.Ended(t.Context(), container)
	require.NoError(t, err)
	assert.True(t, ended)
}

func TestHadoop2SendsNoHeaderForAnEmptyFile(t *testing.T) {
	text, err := read(t, Client{HTTP: canned{status: http.StatusOK, body: trailer}}, 0)
	require.NoError(t, err)
	assert.Empty(t, text)
}
