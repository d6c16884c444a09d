package imagecmd

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/image"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/serverflags"
	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
)

const (
	everyAddress = ":8080"
	maxStoreSize = 16 << 20
)

func settingsCommand() *cobra.Command {
	var settings appliance.Settings
	var output, store string
	cmd := &cobra.Command{
		Use:   "settings -o FILE",
		Short: "Write a site's address, TLS key and token hashes for the appliance",
		Long: `Write a site's address, TLS key, token hashes and limits as the UEFI variable that
the appliance reads. They are outside its measurements, so a policy survives any
change to them. On the machine, from any Linux:

  cp FILE /sys/firmware/efi/efivars/` + appliance.SettingsName + "-" + appliance.SettingsGUID,
		Example: "  argos token create --admin --state site > admin.token\n" +
			"  argos image settings --state site --listen :443 --tls-cert cert.pem --tls-key key.pem -o settings.bin",
		Args: cobra.NoArgs,
	}
	flags, n := cmd.Flags(), &settings.Network
	server := serverflags.Add(flags)
	flags.Lookup("listen").DefValue = everyAddress
	flags.Lookup("state").Usage = "take the token hashes from this `folder`"
	flags.TextVar(&n.Address, "address", netip.Prefix{}, "a static `address` with its prefix length, such as 192.0.2.7/24, instead of DHCP")
	flags.TextVar(&n.Gateway, "gateway", netip.Addr{}, "the router's `address`, with --address")
	flags.TextVar(&n.DNS, "dns", netip.Addr{}, "a name server's `address`, with --address")
	flags.Uint16Var(&n.MTU, "mtu", 0, "the largest packet in `bytes`, with --address")
	flags.StringVar(&n.Card, "card", "", "the hardware `address` of the card to use, instead of the first with a link")
	flags.StringVar(&store, "ovmf-vars", "", "write a copy of this OVMF variable `file` that holds the settings, for QEMU")
	flags.StringVarP(&output, "output", "o", "", "the `file` to write, which holds the TLS key")
	_ = cmd.MarkFlagRequired("output")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := checkNetwork(n); err != nil {
			return err
		}
		c, err := server.Load()
		if err != nil {
			return err
		}
		if c.Listen == config.Default().Listen && !flags.Changed("listen") {
			if c.Listen = everyAddress; c.NATS.URL != "" {
				c.Listen = "" // a worker opens no port unasked
			}
		}
		if settings.Server, err = serverSettings(cmd, c); err != nil {
			return err
		}
		data, err := settings.Marshal()
		if err != nil {
			return err
		}
		if store != "" {
			template, err := cmdenv.ReadFile(cmd, store, maxStoreSize)
			if err != nil {
				return err
			}
			if data, err = image.SetVariable(template, appliance.SettingsName, appliance.SettingsGUID, data); err != nil {
				return fmt.Errorf("%s: %w", store, err)
			}
		}
		if c.NATS.URL == "" && !slices.ContainsFunc(settings.Server.Tokens, func(t appliance.Token) bool { return t.Admin }) {
			fmt.Fprintln(cmd.ErrOrStderr(), "There is no admin token, so nobody can publish a dataset: see \"argos token create --admin\" and --state.")
		}
		return atomicfile.WriteFile(output, data, 0o600)
	}
	return cmd
}

// checkNetwork also gives the card's address the spelling that the kernel uses.
func checkNetwork(n *appliance.Network) error {
	if n.Card != "" {
		card, err := net.ParseMAC(n.Card)
		if err != nil {
			return fmt.Errorf("--card: %w", err)
		}
		n.Card = card.String()
	}
	switch address := n.Address.Addr(); {
	case !n.Address.IsValid():
		if *n != (appliance.Network{Card: n.Card}) {
			return errors.New("--gateway, --dns and --mtu need --address; without it DHCP sets them")
		}
	case !address.IsGlobalUnicast() && !address.IsLinkLocalUnicast():
		return fmt.Errorf("--address %s is not one that a machine can have on a network", n.Address)
	case n.Gateway.IsValid() && n.Gateway.Is4() != address.Is4():
		return errors.New("--address and --gateway must both be IPv4 or both IPv6")
	}
	return nil
}

// serverSettings keeps of a configuration what an appliance takes. It refuses
// whatever an operator would otherwise believe to be in force.
func serverSettings(cmd *cobra.Command, c config.Config) (s appliance.Server, err error) {
	switch {
	case len(c.Datasets) > 0:
		return s, errors.New("an appliance has no disk: remove \"datasets\", and send them with \"argos dataset publish\"")
	case len(c.Enclaves) > 0:
		return s, errors.New("an appliance runs only the programs in its image: remove \"enclaves\"")
	case c.Limits.EnclaveMemory != 0:
		return s, errors.New("settings cannot change an appliance's sandbox: remove the limit \"enclave-memory\"")
	}
	s = appliance.Server{Listen: c.Listen, Log: appliance.Log{Level: c.Log.Level.String(), Format: c.Log.Format}}
	s.NATS = appliance.NATS{URL: c.NATS.URL, Replicas: c.NATS.Replicas}
	if c.NATS.Shard != config.AnyShard {
		s.NATS.Shard = &c.NATS.Shard
	}
	for _, file := range []struct {
		path    string
		content *string
	}{
		{c.TLS.Cert, &s.Cert}, {c.TLS.Key, &s.Key}, {c.SignedPolicy, &s.SignedPolicy},
		{c.NATS.Credentials, &s.NATS.Credentials}, {c.NATS.CA, &s.NATS.CA}, {c.NATS.Cert, &s.NATS.Cert}, {c.NATS.Key, &s.NATS.Key},
	} {
		if file.path != "" {
			data, err := cmdenv.ReadFile(cmd, file.path, appliance.MaxSettingsSize)
			if err != nil {
				return s, err
			}
			*file.content = string(data)
		}
	}
	if c.Tokens, err = allTokens(c); err != nil {
		return s, err
	}
	for _, t := range c.Tokens {
		s.Tokens = append(s.Tokens, appliance.Token{Name: t.Name, Hash: t.Hash.String(), Admin: t.Admin})
	}
	if s.Limits, err = changedLimits(c.Limits); err != nil {
		return s, err
	}
	return s, checkConfig(cmd, c)
}

func allTokens(c config.Config) ([]access.Token, error) {
	if c.State == "" {
		return c.Tokens, nil
	}
	state := access.Tokens{StateDir: c.State}
	stored, err := state.List()
	if err != nil {
		return nil, err
	}
	if len(stored) == 0 {
		return nil, fmt.Errorf("%s holds no tokens: see \"argos token create\"", c.State)
	}
	all := slices.Concat(c.Tokens, stored)
	if state.InUse(false) && !(access.Tokens{Fixed: all}).InUse(false) {
		return nil, fmt.Errorf("every client token in %s is revoked, and an appliance with none is open to all: create one", c.State)
	}
	return all, nil
}

// changedLimits leaves out the defaults, so that a later image's apply.
func changedLimits(limits config.Limits) (json.RawMessage, error) {
	var fields [2]map[string]any
	for i, l := range []config.Limits{limits, config.Default().Limits} {
		text, err := yaml.Marshal(l)
		if err == nil {
			err = yaml.Unmarshal(text, &fields[i])
		}
		if err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(fields[0], func(name string, value any) bool { return value == fields[1][name] })
	return json.Marshal(fields[0])
}

// checkConfig finds what would keep an appliance's HTTP side from serving.
func checkConfig(cmd *cobra.Command, c config.Config) error {
	if err := c.Check(); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(c.Listen)
	number, err := strconv.ParseUint(port, 10, 16)
	if c.Listen != "" && (err != nil || number == 0 || host != "" && !net.ParseIP(host).IsUnspecified()) {
		return fmt.Errorf("an appliance listens on all its addresses: write the port alone, like :443, not %q", c.Listen)
	}
	if c.TLS.Cert != "" {
		if _, err := tls.LoadX509KeyPair(c.TLS.Cert, c.TLS.Key); err != nil {
			return fmt.Errorf("the certificate %s with the key %s: %w", c.TLS.Cert, c.TLS.Key, err)
		}
	} else if (access.Tokens{Fixed: c.Tokens}).InUse(true) {
		return errors.New("an admin token works only over TLS: add --tls-cert and --tls-key")
	}
	if strings.Contains(c.NATS.URL, "tls://") && c.NATS.CA == "" {
		return errors.New("an appliance has no root certificates: give the NATS servers' with --nats-ca")
	}
	if c.SignedPolicy == "" {
		return nil
	}
	policy, err := cmdenv.ReadFile(cmd, c.SignedPolicy, appliance.MaxSettingsSize)
	if err != nil {
		return err
	}
	if !policyfile.IsSigned(policy) {
		return fmt.Errorf("%s is not a signed policy: see \"argos policy sign\"", c.SignedPolicy)
	}
	_, err = policyfile.Read(policy)
	return err
}

// checkConfigCommand lets the appliance's first process have the settings
// judged without privileges, and go on without them if they are unusable.
func checkConfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "check-config FILE",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c := config.Default()
			if err := c.Read(args[0]); err != nil {
				return err
			}
			return checkConfig(cmd, c)
		},
	}
}
