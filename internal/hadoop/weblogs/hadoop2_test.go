package weblogs

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// oldNode answers about an unknown container as a node of Hadoop 2.10 or 3.3 does.
type oldNode struct{ errorType string }

func (n oldNode) Do(request *http.Request) (*http.Response, error) {
	reply, status := httptest.NewRecorder(), http.StatusNotFound
	if request.Header.Get("Accept") == "application/xml" {
		reply.Header().Set("Content-Type", n.errorType)
		status = http.StatusInternalServerError
	}
	reply.WriteHeader(status)
	return reply.Result(), nil
}

func TestOldNodesHideAnErrorFromXML(t *testing.T) {
	for _, errorType := range []string{"text/html; charset=iso-8859-1", ""} {
		ended, err := Client{HTTP: oldNode{errorType}}.Ended(t.Context(), container)
		require.NoError(t, err)
		assert.True(t, ended)
	}
}

func TestHadoop2SendsNoHeaderForAnEmptyFile(t *testing.T) {
	text, err := read(t, Client{HTTP: canned{status: http.StatusOK, body: trailer}}, 0)
	require.NoError(t, err)
	assert.Empty(t, text)
}
