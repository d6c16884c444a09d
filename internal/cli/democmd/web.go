package democmd

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/page"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/serve/local"
	"github.com/argos/argos/internal/web/config"
)

const webAdvice = `Open %s and try:

  the password hunter2, and one of your own making
  the elements Fe and Xx
  the contacts 07700 900123 and +44 7700 900999

The page asks the server at %s, which has a simulated TPM. Ctrl-C stops both.
`

// servePage hosts the page on another origin than its server's, as an auditor would.
func (d *demo) servePage(cmd *cobra.Command) error {
	if err := page.CheckInstalled(); err != nil {
		return err
	}
	host := httptest.NewUnstartedServer(nil)
	defer host.Close()

	c := config.Default()
	c.SignedPolicy = filepath.Join(d.dir, "policy.signed")
	c.Visitors.AllowOrigins = []string{"http://" + host.Listener.Addr().String()}
	server, err := d.startServer(cmd.Context(), c, "pwned", "elements", "members")
	if err != nil {
		return err
	}
	host.Config.Handler, err = d.buildPage(server, c.SignedPolicy)
	if err != nil {
		return errors.Join(err, server.Stop())
	}

	host.Start()
	fmt.Fprintf(cmd.OutOrStdout(), webAdvice, host.URL, server.URL)
	<-cmd.Context().Done()
	return server.Stop()
}

// buildPage signs the server's policy with a new key, and returns a page that trusts that key.
func (d *demo) buildPage(server *local.Server, signedPolicy string) (*page.Page, error) {
	auditor, err := publisher.CreateKey(filepath.Join(d.dir, "auditor.key"), "demo")
	if err != nil {
		return nil, err
	}
	policy, err := policyfile.Read(server.Policy.Bytes())
	if err != nil {
		return nil, err
	}
	signed, err := policyedit.Sign(policy, auditor, 0, policyfile.At(time.Now().AddDate(1, 0, 0)))
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(signedPolicy, signed.Text, 0o600); err != nil {
		return nil, err
	}
	return page.Build(page.Settings{
		Title:   "Argos demo",
		Server:  server.URL,
		Auditor: auditor.Public,
		Datasets: []page.Dataset{
			{Name: "pwned"},
			{Name: "elements", Title: "Look up an element"},
			{Name: "members"},
		},
	})
}
