package staging

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARequestsFilesStayUntilItIsDoneOrAbandoned(t *testing.T) {
	area := openArea(t, sharedFolder(t.TempDir(), "rm"), states{})
	folder := area.Folder(app(1))
	m, err := area.Stage(t.Context(), app(1), Shipment{})
	require.NoError(t, err)
	upload := func() (id, name string) {
		upload, id := area.NewRequestUpload(app(1))
		shipped, err := upload.Stage(t.Context(), []File{{Name: "x"}})
		require.NoError(t, err)
		return id, lastPart(shipped[0].File.URL)
	}
	done, _ := upload()
	live, liveFile := upload()
	_, comingFile := upload()
	needed := map[string]bool{done: false, live: true}

	require.NoError(t, folder.RemoveUnneeded(t.Context(), m, nil, 5))
	require.NoError(t, folder.RemoveRequestUploads(t.Context(), needed, time.Now()))
	assert.ElementsMatch(t, []string{manifestName, liveFile, comingFile}, namesIn(t, folder))
	require.NoError(t, folder.RemoveRequestUploads(t.Context(), needed, time.Now().Add(uploadLife+time.Minute)))
	assert.ElementsMatch(t, []string{manifestName, liveFile}, namesIn(t, folder))
}
