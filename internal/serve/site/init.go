package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/data/apps"
	"github.com/argos/argos/internal/data/publisher"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/internal/web/transport"
)

// Options describe a site. All but Expires may be left out.
type Options struct {
	Datasets []Dataset
	Build    Builder
	// Listen is the server's address, and URL the invitation's, which by default follows from it.
	Listen, URL string
	// TPM defaults to the machine's own if that can serve, and else to the simulator.
	TPM string
	// Roots are the TPM manufacturers whose certificate raises the machine to level host.
	Roots []*ekcert.Certificate
	// Expires is when the signatures of the policy and of the datasets do. By default that is with
	// the present policy, which the other datasets' signatures are timed by, or else after [Lifetime].
	Expires time.Time
	// ServerURL becomes [Site.ServerURL].
	ServerURL string
}

// A Report is what a site is like after [Init].
type Report struct {
	// Added and Kept name the datasets of the options that were new, and that the site had.
	Added, Kept []string
	// Changed is false if the site was complete, and nothing was written.
	Changed bool
	// Warnings are those of choosing the TPM and of enrolment.
	Warnings []string

	Config     config.Config
	Invitation client.Invitation
	Policy     *policyfile.Document // the signed one
	// HandedOver means that someone else signs the policy.
	HandedOver bool
	// OpenSet means that a private set is served to callers without a token.
	OpenSet bool
}

// A setup is one run of [Init].
type setup struct {
	*Site
	options Options
	report  Report
	added   []Dataset
}

// Init makes whatever the site in dir lacks, and adds the datasets that it does not have.
// It replaces no key, dataset, configuration or invitation, so after a failure it can simply run again.
func Init(ctx context.Context, dir string, o Options) (*Report, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	s, err := claim(dir)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	s.ServerURL = o.ServerURL

	o.Expires = cmp.Or(o.Expires, s.defaultExpiry())
	u := &setup{Site: s, options: o}
	u.sortDatasets()
	if err := u.settle(); err != nil {
		return nil, err
	}
	u.report.Changed = len(u.added) > 0 || len(o.Roots) > 0 || !u.complete()
	if u.report.Changed {
		if err := u.run(ctx); err != nil {
			return nil, err
		}
	}
	return &u.report, u.describe()
}

func (o Options) check() error {
	if err := checkDatasets(o.Datasets); err != nil {
		return err
	}
	for _, d := range o.Datasets {
		if _, err := os.Stat(d.Source); err != nil {
			return err
		}
	}
	if o.Listen != "" {
		if _, err := parseAddress(o.Listen); err != nil {
			return err
		}
	}
	if o.URL != "" {
		if _, err := transport.New(o.URL); err != nil {
			return err
		}
	}
	_, err := enroll.FromInstalled("", "") // a client's installation cannot serve
	return err
}

func (u *setup) sortDatasets() {
	for _, d := range u.options.Datasets {
		if u.index(d.Name) >= 0 {
			u.report.Kept = append(u.report.Kept, d.Name)
			continue
		}
		u.added = append(u.added, d)
		u.report.Added = append(u.report.Added, d.Name)
	}
}

func (u *setup) complete() bool {
	return u.has(ConfigFile) && u.has(SignedPolicy) && u.has(InvitationFile)
}

// run writes the configuration last. Until then no server can start without the
// token that closes it, and a second attempt may choose another TPM or address.
func (u *setup) run(ctx context.Context) error {
	for _, d := range u.added {
		if err := u.buildFirst(ctx, u.options.Build, d); err != nil {
			return err
		}
	}
	if err := u.createKeys(); err != nil {
		return err
	}
	if err := u.extendPolicy(ctx); err != nil {
		return err
	}

	if err := u.createCertificate(); err != nil {
		return err
	}
	if err := u.invite(); err != nil {
		return err
	}
	return u.createConfig()
}

// createKeys makes none once there is a policy, since a key that is missing then has been taken away.
func (u *setup) createKeys() error {
	if u.has(DraftPolicy) || u.has(SignedPolicy) {
		return nil
	}
	for file, name := range map[string]string{AuditorKey: "auditor", publisherKey: "publisher"} {
		if u.has(file) {
			continue
		}
		if _, err := publisher.CreateKey(u.path(file), name); err != nil {
			return err
		}
	}
	return nil
}

// extendPolicy signs a new policy if there is a machine or a dataset to add to it.
func (u *setup) extendPolicy(ctx context.Context) error {
	enrolling := len(u.options.Roots) > 0 || !u.has(SignedPolicy) || !u.has(ConfigFile)
	if !enrolling && len(u.added) == 0 {
		return nil
	}
	if err := u.enrolAndPublish(ctx, enrolling); err != nil {
		return err
	}
	if err := u.signPolicy(u.options.Expires); err != nil && !errors.Is(err, ErrHandedOver) {
		return err
	}
	return u.record(u.added...)
}

func (u *setup) enrolAndPublish(ctx context.Context, enrolling bool) error {
	server, err := u.connect(ctx, u.report.Config)
	if err != nil {
		return err
	}
	defer server.close()

	if enrolling {
		warnings, err := u.enrol(ctx, server.Client, u.options.Roots)
		if err != nil {
			return err
		}
		u.report.Warnings = append(u.report.Warnings, warnings...)
	}
	for _, d := range u.added {
		if err := u.pin(d.Name); err != nil {
			return err
		}
		if _, err := u.publish(ctx, server, d.Name, u.options.Expires); err != nil {
			return err
		}
	}
	return nil
}

// invite writes the invitation, unless there is one.
func (u *setup) invite() error {
	if u.has(InvitationFile) {
		return nil
	}
	c := u.report.Config
	listen, err := parseAddress(c.Listen)
	if err != nil {
		return err
	}
	policy, err := u.signedPolicy()
	if err != nil {
		return err
	}
	invitation := client.Invitation{Server: u.options.URL, Auditor: policy.Auditor}
	if invitation.Server == "" {
		invitation.Server = listen.publicURL(c)
	}
	if c.TLS.Cert == u.path(tlsCert) { // any other is an authority's, which clients know or are told of
		invitation.Certificate, err = serverCertificate(c)
		if err != nil {
			return err
		}
	}

	reachable := !listen.isLoopback() || u.options.URL != ""
	if !reachable && !u.servesPrivateSet() && !tokensOf(c).Ever(access.RoleClient) {
		return invitation.Save(u.path(InvitationFile))
	}
	return addToken(c, access.RoleClient, func(secret string) error {
		invitation.Token = secret
		return invitation.Save(u.path(InvitationFile))
	})
}

func (s *Site) servesPrivateSet() bool {
	return slices.ContainsFunc(s.datasets, func(d Dataset) bool { return apps.Named(d.Application).ItemBytes > 0 })
}

// describe fills the report in from the site's files.
func (u *setup) describe() (err error) {
	u.report.OpenSet = u.servesPrivateSet() && !tokensOf(u.report.Config).Ever(access.RoleClient)
	u.report.Invitation, err = client.LoadInvitation(u.path(InvitationFile))
	if err != nil {
		return fmt.Errorf("%w; remove it to have a new one written", err)
	}
	u.report.Policy, err = u.signedPolicy()
	if err != nil {
		return err
	}
	_, err = u.auditorKey()
	u.report.HandedOver = errors.Is(err, ErrHandedOver)
	if u.report.HandedOver {
		return nil
	}
	return err
}
