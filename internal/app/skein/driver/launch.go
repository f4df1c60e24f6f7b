package driver

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/bobbin/bobbin/internal/app/skein/rpc"
)

// A Launch is what Skein's client tells the driver that it starts.
type Launch struct {
	Identity rpc.Identity
	// callbackPort is where the client waits to be told the driver's port.
	callbackPort string
}

// TakeLaunch reads the client's variables, and removes them so that no other process inherits the key.
func TakeLaunch() (Launch, error) {
	var err error
	take := func(name string) string {
		value := os.Getenv(name)
		if value == "" {
			err = errors.Join(err, fmt.Errorf("%s is not set, as it would be by Skein's client", name))
		}
		err = errors.Join(err, os.Unsetenv(name))
		return value
	}
	launch := Launch{rpc.Identity{Certificate: []byte(take("SKEIN_CERTIFICATE")), Key: []byte(take("SKEIN_KEY"))}, take("SKEIN_CALLBACK_PORT")}
	if err == nil {
		_, err = launch.Identity.TLS()
	}
	return launch, err
}

// Announce tells the client where the driver listens.
func (l Launch) Announce(listener net.Listener) error {
	client, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", l.callbackPort))
	if err != nil {
		return fmt.Errorf("telling Skein's client the driver's port: %w", err)
	}
	defer client.Close()
	return binary.Write(client, binary.BigEndian, int32(listener.Addr().(*net.TCPAddr).Port))
}
