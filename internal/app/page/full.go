package page

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/bobbin/bobbin/internal/web"
	"github.com/bobbin/bobbin/internal/web/layout"
	"github.com/bobbin/bobbin/records"
)

// logTail is how much of a log's end the page shows.
const logTail = 256 << 10

// Owned is an application as its owner may read it. A [client.Client] is one.
type Owned interface {
	Application
	Spec(ctx context.Context) (json.RawMessage, error)
	Keys(ctx context.Context, prefix string) ([]string, error)
	Get(ctx context.Context, key string) ([]byte, error)
}

// TailFunc writes the last bytes, at most limit, of a container's "stdout" or "stderr".
type TailFunc func(ctx context.Context, w io.Writer, container, file string, limit int64) error

// Server serves the full page on loopback, as `bobbin ui` does.
type Server struct {
	// URL is the page's address. It holds no secret.
	URL string
	// Password is what a browser must send, with any user name. Listening on loopback is not
	// enough, because other users of a shared machine can reach loopback too.
	Password string

	listener net.Listener
	page     http.Handler
}

// Listen binds address, which must be on loopback.
func Listen(address string, app Owned, tail TailFunc) (*Server, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if !web.IsLoopback(host) {
		return nil, fmt.Errorf("%q is not a loopback address: the page shows logs over plain HTTP, so reach it from elsewhere through an SSH tunnel", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	server := &Server{URL: "http://" + listener.Addr().String() + "/", Password: rand.Text(), listener: listener}
	router := web.NewRouter()
	router.Handle("/", &fullPage{app, tail, newSnapshots(app)}).Methods(http.MethodGet)
	server.page = web.LocalOnly(requirePassword(server.Password, router))
	return server, nil
}

// Serve answers until ctx ends, and then returns nil.
func (s *Server) Serve(ctx context.Context) error {
	server := web.NewServer(s.page, nil)
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// requirePassword uses basic authentication and not a cookie, because a browser would send a
// cookie to every port of localhost.
func requirePassword(password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); subtle.ConstantTimeCompare([]byte(given), []byte(password)) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="bobbin ui"`)
			w.Header().Set("Connection", "close") // A caller without the password keeps no connection.
			http.Error(w, "Give any user name, and the password that bobbin ui printed.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

type fullPage struct {
	app       Owned
	tail      TailFunc
	snapshots *layout.Cache[*appSnapshot]
}

type privateView struct {
	Keys   []string
	Paging layout.Paging
}

// textView is a page of its own for a log, a stored value or the spec.
type textView struct {
	Title, Note, Text string
}

func (p *fullPage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var err error
	switch query := r.URL.Query(); {
	case query.Has("spec"):
		err = p.showSpec(w, r)
	case query.Has("key"):
		err = p.showValue(w, r, query.Get("key"))
	case query.Has("stdout"):
		err = p.showLog(w, r, query.Get("stdout"), "stdout")
	case query.Has("stderr"):
		err = p.showLog(w, r, query.Get("stderr"), "stderr")
	default:
		err = p.showStatus(w, r)
	}
	if errors.Is(err, records.ErrNotFound) {
		http.Error(w, err.Error(), http.StatusNotFound)
	} else if err != nil {
		layout.Unavailable(w, err)
	}
}

func (p *fullPage) showStatus(w http.ResponseWriter, r *http.Request) error {
	snapshot, err := p.snapshots.Get(r.Context())
	if err != nil {
		return err
	}
	keys, err := p.app.Keys(r.Context(), "")
	if err != nil {
		return err
	}
	view := newAppView(snapshot, r.URL.Query())
	view.Private = &privateView{}
	view.Private.Keys, view.Private.Paging = layout.Paginate(keys, r.URL.Query(), "store")
	templates.Render(w, "app.html", view)
	return nil
}

func (p *fullPage) showSpec(w http.ResponseWriter, r *http.Request) error {
	spec, err := p.app.Spec(r.Context())
	if err != nil {
		return err
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, spec, "", "  "); err != nil {
		return err
	}
	templates.Render(w, "text.html", textView{Title: "Spec", Text: indented.String()})
	return nil
}

func (p *fullPage) showValue(w http.ResponseWriter, r *http.Request, key string) error {
	value, err := p.app.Get(r.Context(), key)
	if err != nil {
		return err
	}
	templates.Render(w, "text.html", textView{Title: key, Note: layout.Count(len(value)) + " bytes", Text: string(value)})
	return nil
}

func (p *fullPage) showLog(w http.ResponseWriter, r *http.Request, container, file string) error {
	var log bytes.Buffer
	if err := p.tail(r.Context(), &log, container, file, logTail); err != nil {
		return err
	}
	view := textView{Title: file + " of " + container, Note: layout.Count(log.Len()) + " bytes", Text: log.String()}
	if log.Len() >= logTail {
		view.Note = "The last " + view.Note + "; bobbin logs prints it all."
	}
	templates.Render(w, "text.html", view)
	return nil
}
