package master

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

// RequestWithFiles uploads files to a running application, and asks for containers that get them. The
// area must be the one in which the application was staged.
func RequestWithFiles(ctx context.Context, master *client.Client, area *staging.Area, request api.Request, files map[string]spec.File) (api.RequestStatus, error) {
	if len(files) > api.MaxRequestFiles {
		return api.RequestStatus{}, records.Refusal(records.ErrInvalid, "%d files are over the limit of %d; ship their folder instead", len(files), api.MaxRequestFiles)
	}
	var shipment staging.Shipment
	for _, name := range slices.Sorted(maps.Keys(files)) {
		shipment.Files = append(shipment.Files, shipped(name, files[name]))
	}
	if err := shipment.Check(); err != nil {
		return api.RequestStatus{}, err
	}
	status, err := master.CurrentStatus(ctx)
	if err != nil {
		return api.RequestStatus{}, err
	}
	application, err := records.ParseApplicationID(status.ID)
	if err != nil {
		return api.RequestStatus{}, err
	}
	upload, id := area.NewRequestUpload(application)
	uploaded, err := upload.Stage(ctx, shipment.Files)
	if err != nil {
		return api.RequestStatus{}, err
	}
	request.Upload = id
	for i, staged := range uploaded {
		staged.File.Name = shipment.Files[i].Name
		request.Files = append(request.Files, staged.File)
	}
	answer, err := master.Request(ctx, request)
	if isRefusal(err) {
		upload.Discard(ctx)
		if strings.Contains(err.Error(), `unknown field "files"`) {
			err = fmt.Errorf("the application's master is of an older release, which cannot ship files with a request: %w", err)
		}
	}
	return answer, err
}

// isRefusal reports whether the master has certainly not carried out a call. Without an answer it may
// have, and would need the files that were uploaded for it.
func isRefusal(err error) bool {
	refusal, answered := errors.AsType[*httpapi.Error](err)
	return answered && refusal.Status < http.StatusInternalServerError
}
