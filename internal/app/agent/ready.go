package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/httpapi"
	"github.com/bobbin/bobbin/internal/retry"
	"github.com/bobbin/bobbin/internal/scriptfile"
	"github.com/bobbin/bobbin/records"
)

const (
	// checkTime bounds one try of a ready check.
	checkTime = 30 * time.Second
	// firstPause doubles up to the check's interval, since most servers are up
	// within moments.
	firstPause = 20 * time.Millisecond
)

// AwaitReady runs in a container. It repeats the check that Launch
// encoded until it passes, and then tells the master.
func AwaitReady(ctx context.Context) error {
	encoded, err := os.ReadFile(filepath.Join(os.Getenv(records.SecretsVariable), readyFile))
	if err != nil {
		return err
	}
	var check spec.Check
	if err := json.Unmarshal(encoded, &check); err != nil {
		return fmt.Errorf("reading the ready check: %w", err)
	}
	master, err := client.Current()
	if err != nil {
		return err
	}
	defer master.Close()
	if err := repeatCheck(ctx, check, os.Getenv("NM_HOST"), func(err error) {
		fmt.Fprintf(os.Stderr, "bobbin: not ready yet: %v\n", err)
	}); err != nil {
		return err
	}
	return master.Ready(ctx, os.Getenv("CONTAINER_ID"))
}

// repeatCheck returns once the check passes. After the quick early tries, it
// reports each failure that differs from the one before.
func repeatCheck(ctx context.Context, check spec.Check, host string, report func(error)) error {
	began, reported := time.Now(), ""
	policy := retry.Policy{First: firstPause, Longest: check.Interval.Duration, Notify: func(err error) {
		if time.Since(began)+firstPause >= check.Interval.Duration && err.Error() != reported {
			reported = err.Error()
			report(err)
		}
	}}
	return policy.Do(ctx, func() error { return tryCheck(ctx, check, host) })
}

func tryCheck(ctx context.Context, check spec.Check, host string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, checkTime, fmt.Errorf("one try took over %s", checkTime))
	defer cancel()
	if argv := check.Command; len(argv) > 0 {
		if err := runCheck(ctx, argv); err != nil {
			return fmt.Errorf("%s: %w", argv[0], cmp.Or(context.Cause(ctx), err))
		}
		return nil
	}
	address := net.JoinHostPort(host, strconv.Itoa(check.Port.Number))
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	if err := errors.Join(conn.Close(), checkOwnPort(check.Port.Number)); err != nil || check.HTTP == "" {
		return err
	}
	caller := httpapi.NewClient(httpapi.ClientOptions{Retries: -1})
	defer caller.Close()
	response, err := caller.Stream(ctx, httpapi.Call{Method: http.MethodGet, URL: "http://" + address + check.HTTP})
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// runCheck runs a check's command as a shell would.
func runCheck(ctx context.Context, argv []string) error {
	program, err := exec.LookPath(argv[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return err
	}
	if err = commandAt(ctx, program, argv).Run(); errors.Is(err, syscall.ENOEXEC) {
		shell, args := scriptfile.ThroughShell(program, argv)
		err = commandAt(ctx, shell, args).Run()
	}
	if err == nil {
		return nil
	}
	if reason := scriptfile.Explain(".", argv); reason != "" {
		return fmt.Errorf("%w; %s", err, reason)
	}
	return err
}
