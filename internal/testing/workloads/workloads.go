// Package workloads has the programs that tests and benchmarks run as services, and a client for one of
// them. A test binary becomes such a program by calling RunIfAsked first.
package workloads

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/app/client"
)

// These are the arguments that ask for each program.
const (
	// Web answers on its port "http" with its variable VERSION. On TERM it finishes the requests that it has.
	Web = "workload-web"
	// Ring is a gang's member that fails as soon as a neighbour does, as a training job's would. Once it has
	// both neighbours, it stores its process id under running/GENERATION/INDEX.
	Ring = "workload-ring"
)

// RunIfAsked does not return if this process's only argument names a program.
func RunIfAsked() {
	programs := map[string]func() error{Web: serveWeb, Ring: joinRing}
	if len(os.Args) != 2 || programs[os.Args[1]] == nil {
		return
	}
	if err := programs[os.Args[1]](); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func listen(portVariable string) (net.Listener, error) {
	return net.Listen("tcp", net.JoinHostPort(os.Getenv("NM_HOST"), os.Getenv(portVariable)))
}

func serveWeb() error {
	stopped, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	listener, err := listen("BOBBIN_PORT_HTTP")
	if err != nil {
		return err
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, os.Getenv("VERSION"))
	})}
	go func() { _ = server.Serve(listener) }() // It fails only once it is shut down.
	<-stopped.Done()
	return server.Shutdown(context.Background())
}

func joinRing() error {
	peers := strings.Split(os.Getenv("BOBBIN_PEERS"), ",")
	index, err := strconv.Atoi(os.Getenv("BOBBIN_INDEX"))
	if err != nil || strconv.Itoa(len(peers)) != os.Getenv("BOBBIN_WORLD_SIZE") {
		return errors.New("the gang's variables disagree")
	}
	listener, err := listen("BOBBIN_PORT_PEER")
	if err != nil {
		return err
	}
	var next net.Conn
	for tries := time.Tick(5 * time.Millisecond); next == nil; <-tries {
		next, _ = net.Dial("tcp", peers[(index+1)%len(peers)]) // That member may not listen yet.
	}
	previous, err := listener.Accept()
	if err != nil {
		return err
	}
	broken := make(chan error, 2)
	for _, neighbour := range []net.Conn{next, previous} {
		go func() {
			_, err := io.Copy(io.Discard, neighbour)
			broken <- errors.Join(errors.New("a neighbour has gone"), err)
		}()
	}
	master, err := client.Current()
	if err != nil {
		return err
	}
	key := "running/" + os.Getenv("BOBBIN_GENERATION") + "/" + strconv.Itoa(index)
	if err := master.Put(context.Background(), key, []byte(strconv.Itoa(os.Getpid()))); err != nil {
		return err
	}
	return <-broken
}
