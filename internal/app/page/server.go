package page

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/bobbin/bobbin/internal/web"
)

// Server serves the full page on loopback, as `bobbin ui` does.
type Server struct {
	// URL is the page's address. It holds no secret.
	URL string
	// Password is what a browser must send, with any user name. Listening on loopback is not
	// enough, because other users of a shared machine can reach loopback too.
	Password string

	listener net.Listener
	app      Owned
}

// Listen binds address, which must be on loopback.
func Listen(address string, app Owned) (*Server, error) {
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
	return &Server{URL: "http://" + listener.Addr().String() + "/", Password: rand.Text(), listener: listener, app: app}, nil
}

// Serve answers until ctx ends, and then returns nil.
func (s *Server) Serve(ctx context.Context) error {
	router := web.NewRouter()
	router.Handle("/", newFullPage(ctx, s.app)).Methods(http.MethodGet)
	server := web.NewServer(web.LocalOnly(requirePassword(s.Password, router)), nil)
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
