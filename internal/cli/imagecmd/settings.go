package imagecmd

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/spf13/cobra"

	"github.com/argos/argos/internal/audit/image"
	"github.com/argos/argos/internal/audit/settings"
	"github.com/argos/argos/internal/base/atomicfile"
	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/cli/serverflags"
	"github.com/argos/argos/internal/trusted/appliance"
	"github.com/argos/argos/internal/web/config"
)

const (
	everyAddress = ":8080"
	maxStoreSize = 16 << 20
)

type settingsFlags struct {
	server  *serverflags.Flags
	network appliance.Network
	store   string
	output  string
}

func settingsCommand() *cobra.Command {
	var f settingsFlags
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
		RunE: f.run,
	}
	flags := cmd.Flags()
	f.server = serverflags.Add(flags)
	flags.Lookup("listen").DefValue = everyAddress
	flags.Lookup("state").Usage = "take the token hashes from this `folder`"
	flags.TextVar(&f.network.Address, "address", netip.Prefix{},
		"a static `address` with its prefix length, such as 192.0.2.7/24, instead of DHCP")
	flags.TextVar(&f.network.Gateway, "gateway", netip.Addr{}, "the router's `address`, with --address")
	flags.TextVar(&f.network.DNS, "dns", netip.Addr{}, "a name server's `address`, with --address")
	flags.Uint16Var(&f.network.MTU, "mtu", 0, "the largest packet in `bytes`, with --address")
	flags.StringVar(&f.network.Card, "card", "",
		"the hardware `address` of the card to use, instead of the first with a link")
	flags.StringVar(&f.store, "ovmf-vars", "",
		"write a copy of this OVMF variable `file` that holds the settings, for QEMU")
	flags.StringVarP(&f.output, "output", "o", "", "the `file` to write, which holds the TLS key")
	_ = cmd.MarkFlagRequired("output")
	return cmd
}

func (f *settingsFlags) run(cmd *cobra.Command, _ []string) error {
	network, err := f.loadNetwork()
	if err != nil {
		return err
	}
	c, err := f.loadConfig(cmd)
	if err != nil {
		return err
	}
	server, err := settings.FromConfig(c, fileReader(cmd))
	if err != nil {
		return err
	}

	site := appliance.Settings{Network: network, Server: server}
	data, err := site.Marshal()
	if err != nil {
		return err
	}
	if f.store != "" {
		if data, err = putInStore(cmd, f.store, data); err != nil {
			return err
		}
	}

	hasAdmin := slices.ContainsFunc(server.Tokens, func(t appliance.Token) bool { return t.Admin })
	if c.NATS.URL == "" && !hasAdmin {
		fmt.Fprintln(cmd.ErrOrStderr(),
			`There is no admin token, so nobody can publish a dataset: see "argos token create --admin" and --state.`)
	}
	return atomicfile.WriteFile(f.output, data, 0o600)
}

func (f *settingsFlags) loadNetwork() (appliance.Network, error) {
	network := f.network
	if network.Card != "" {
		card, err := net.ParseMAC(network.Card)
		if err != nil {
			return network, fmt.Errorf("--card: %w", err)
		}
		network.Card = card.String() // the spelling that the kernel uses
	}
	return network, settings.CheckNetwork(network)
}

// loadConfig gives the address to listen on an appliance's default.
func (f *settingsFlags) loadConfig(cmd *cobra.Command) (config.Config, error) {
	c, err := f.server.Load()
	if err != nil {
		return c, err
	}
	if c.Listen == config.Default().Listen && !cmd.Flags().Changed("listen") {
		c.Listen = everyAddress
		if c.NATS.URL != "" {
			c.Listen = "" // a worker opens no port unasked
		}
	}
	return c, nil
}

// putInStore returns a copy of the OVMF variable store at path that holds the settings.
func putInStore(cmd *cobra.Command, path string, value []byte) ([]byte, error) {
	template, err := cmdenv.ReadFile(cmd, path, maxStoreSize)
	if err != nil {
		return nil, err
	}
	store, err := image.SetVariable(template, appliance.SettingsName, appliance.SettingsGUID, value)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return store, nil
}

// fileReader reads each file once, since standard input and pipes cannot be read again.
func fileReader(cmd *cobra.Command) settings.FileReader {
	contents := map[string][]byte{}
	return func(path string) ([]byte, error) {
		if data, ok := contents[path]; ok {
			return data, nil
		}
		data, err := cmdenv.ReadFile(cmd, path, appliance.MaxSettingsSize)
		if err != nil {
			return nil, err
		}
		contents[path] = data
		return data, nil
	}
}
