package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/gorilla/mux"

	"github.com/bobbin/bobbin/internal/embedded/nm"
	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/transport/rest/wire"
	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/records"
)

// maxChangeKey bounds what a node must remember of a change.
const maxChangeKey = 128

func changeContainer(w http.ResponseWriter, r *http.Request, node rm.NodeSession) error {
	change, err := readJSON[wire.Change](w, r)
	if err != nil {
		return err
	}
	if change.Key == "" || len(change.Key) > maxChangeKey {
		return httpapi.BadRequestf("a change needs a key of up to %d bytes, which no other change has", maxChangeKey)
	}
	ctx, cancel := context.WithTimeout(r.Context(), wire.ChangePoll)
	defer cancel()
	if err = node.Change(ctx, mux.Vars(r)["change"], change); errors.Is(err, nm.ErrPending) {
		return web.Reply(w, wire.ChangeResult{Pending: true}, nil)
	}
	return web.Reply(w, wire.ChangeResult{Error: httpapi.Refusal(err), NotUpgraded: errors.Is(err, records.ErrNotUpgraded)}, nil)
}
