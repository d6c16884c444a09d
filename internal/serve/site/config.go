package site

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/audit/doctor"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/serve/softtpm"
	"github.com/argos/argos/internal/web/config"
)

// ownTPM is the machine's TPM, behind the kernel's resource manager.
const ownTPM = "/dev/tpmrm0"

const configTemplate = `# Settings of "argos serve --config". Paths start from this file's folder.
# The datasets are in the state folder, where "argos init" and "argos update" publish them.
version: 1
listen: %s
tpm: %s
state: ` + stateDir + `
signed-policy: ` + SignedPolicy + `
tls:
  cert: ` + tlsCert + `
  key: ` + tlsKey + `
`

func (s *Site) readConfig() (config.Config, error) {
	c := config.Default()
	if err := c.Read(s.path(ConfigFile)); err != nil {
		return c, err
	}
	if c.State == "" {
		return c, fmt.Errorf("%s names no state folder, and a site keeps its datasets there", s.path(ConfigFile))
	}
	return c, c.Check()
}

// settle finds the server's settings: those of its file, or else those that the file will have.
func (u *setup) settle() error {
	tpm, err := absoluteTPM(u.options.TPM)
	if err != nil {
		return err
	}
	if u.has(ConfigFile) {
		u.report.Config, err = u.readConfig()
		if err != nil {
			return err
		}
		return u.checkAgrees(tpm)
	}

	c := config.Default()
	c.Listen = cmp.Or(u.options.Listen, c.Listen)
	c.State = u.path(stateDir)
	c.TLS.Cert = u.path(tlsCert)
	c.TLS.Key = u.path(tlsKey)
	switch {
	case tpm != "":
		c.TPM = tpm
	case len(u.options.Roots) > 0: // no root certifies a simulator
		c.TPM = ownTPM
	default:
		c.TPM, u.report.Warnings = chooseTPM(ownTPM)
	}
	u.report.Config = c
	return nil
}

// checkAgrees refuses options that would have no effect, because a file that is kept says otherwise.
func (u *setup) checkAgrees(tpm string) error {
	c := u.report.Config
	path := u.path(ConfigFile)
	switch {
	case u.options.Listen != "" && u.options.Listen != c.Listen:
		return fmt.Errorf("%s has the address %s, and is never replaced: "+
			"edit it, and remove %s to get a new invitation",
			path, c.Listen, u.path(InvitationFile))
	case tpm != "" && tpm != c.TPM:
		return fmt.Errorf("%s has the TPM %s, and is never replaced: edit it", path, c.TPM)
	case u.options.URL != "" && u.has(InvitationFile):
		return u.checkInvitedTo(u.options.URL)
	}
	return nil
}

func (s *Site) checkInvitedTo(url string) error {
	invitation, err := client.LoadInvitation(s.path(InvitationFile))
	if err != nil {
		return err
	}
	if invitation.Server != url {
		return fmt.Errorf("%s has the URL %s, and is never replaced: remove it to get a new one",
			s.path(InvitationFile), invitation.Server)
	}
	return nil
}

// absoluteTPM names a TPM in a way that holds in any working folder.
func absoluteTPM(spec string) (string, error) {
	if spec == "" || spec == softtpm.Simulator {
		return spec, nil
	}
	path := strings.TrimPrefix(spec, "swtpm:")
	resolved, err := config.ResolvePath("", path)
	if err != nil {
		return "", err
	}
	absolute, err := filepath.Abs(resolved)
	return strings.TrimSuffix(spec, path) + absolute, err
}

// chooseTPM returns the device if it can serve, or else the simulator and the reason.
func chooseTPM(device string) (tpm string, warnings []string) {
	report := doctor.Examine(doctor.Options{TPM: device, Now: time.Now()})
	if report.Level != doctor.NoLevel {
		return device, nil
	}
	warning := "the TPM is simulated, since this machine's cannot serve"
	if i := slices.IndexFunc(report.Checks, func(c doctor.Check) bool { return c.Status == doctor.Failure }); i >= 0 {
		warning += ": " + report.Checks[i].Detail
	}
	return softtpm.Simulator, []string{warning}
}

func (u *setup) createConfig() error {
	if u.has(ConfigFile) {
		return nil
	}
	c := u.report.Config
	text := fmt.Sprintf(configTemplate, strconv.Quote(c.Listen), strconv.Quote(c.TPM)) // YAML has Go's escapes
	return atomicfile.WriteFile(u.path(ConfigFile), []byte(text), 0o644)
}
