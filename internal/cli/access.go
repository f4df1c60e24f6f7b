package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bobbin/bobbin/internal/app/api"
	"github.com/bobbin/bobbin/internal/app/client"
	"github.com/bobbin/bobbin/internal/staging"
)

// access is what a program needs to call the control API.
type access struct {
	Address string `json:"address"`
	// Path starts the path of every route.
	Path string `json:"path"`
	// Certificate is the one to trust, in PEM, and ServerName the host name in it.
	ServerName  string `json:"serverName"`
	Certificate string `json:"certificate"`
	Credential  string `json:"credential"`
}

func (c *cli) accessCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "access APP",
		Short: "Print, as JSON, what another program needs to call the control API",
		Long: `Print, as JSON, what another program needs to call the control API: the master's address,
its certificate and a credential. The credential is a secret, so keep the output out of logs.

It waits for a master that answers. Run it again when that one no longer does.`,
		Args:              argumentCount(1, 1),
		ValidArgsFunction: c.completeApplication(nil),
		RunE: c.onMaster(func(ctx context.Context, master *client.Client, _ []string) error {
			endpoint, err := master.Endpoint(ctx)
			if err != nil {
				return err
			}
			c.json = true
			return c.print(access{
				Address: endpoint.Address, Path: api.Prefix, ServerName: staging.CertificateName,
				Certificate: string(endpoint.Certificate), Credential: endpoint.Secret,
			}, nil)
		}),
	}
	return c.withJSON(cmd)
}
