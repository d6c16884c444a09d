// Package serverflags has the flags that override a server's configuration file.
// Call [Add] when making a command, and [Flags.Load] when it runs. A flag wins over
// the environment, and both win over the file.
package serverflags

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/argos/argos/internal/cli/cmdenv"
	"github.com/argos/argos/internal/web/config"
)

// Flags lays the environment and the command line over a file.
type Flags struct {
	set      *pflag.FlagSet // of the flags that are bound to config
	config   config.Config
	path     string
	datasets []string
	machine  bool // whether the command runs enclaves
}

// Add adds the flags of the HTTP side to a command.
func Add(command *pflag.FlagSet) *Flags {
	f := &Flags{set: pflag.NewFlagSet("", pflag.ContinueOnError), config: config.Default()}
	c := &f.config
	command.StringVar(&f.path, "config", "", "read settings from this YAML `file`")
	f.set.StringVar(&c.Listen, "listen", c.Listen, "the `address` to serve HTTP on")
	f.set.StringVar(&c.TLS.Cert, "tls-cert", "", "serve TLS with the certificate chain in this PEM `file`")
	f.set.StringVar(&c.TLS.Key, "tls-key", "", "the certificate's private key, a PEM `file`")
	f.set.StringVar(&c.State, "state", "",
		"keep tokens, published datasets, the batch log and a simulator's identity in this `folder`")
	f.set.StringVar(&c.SignedPolicy, "signed-policy", "", "hand out the auditor's signed policy from this `file`")
	f.set.Float64Var(&c.Limits.Rate, "rate", c.Limits.Rate, "`requests` a second for each client")
	f.set.IntVar(&c.Limits.Burst, "burst", c.Limits.Burst,
		"`requests` that a client may make at once, above its rate")
	f.set.TextVar(&c.Log.Level, "log-level", c.Log.Level, "the lowest `level` to log: debug, info, warn or error")
	f.set.StringVar(&c.Log.Format, "log-format", c.Log.Format, "the log's `format`: text or json")
	addVisitorFlags(f.set, &c.Visitors)
	addNATSFlags(f.set, &c.NATS)
	record(f.set)
	command.AddFlagSet(f.set)
	return f
}

func addVisitorFlags(set *pflag.FlagSet, v *config.Visitors) {
	set.Var((*listValue)(&v.AllowOrigins), "allow-origin",
		"let pages from this `origin`, such as https://app.example, or * for any, query the server; repeats")
	set.Var((*listValue)(&v.Public), "public", "let anyone query the dataset of this `name` without a token; repeats")
	set.Var((*listValue)(&v.TrustedProxies), "trusted-proxy",
		"believe X-Forwarded-For from this `address` or network; repeats")
}

func addNATSFlags(set *pflag.FlagSet, n *config.NATS) {
	set.StringVar(&n.URL, "nats", "", "join the fleet on the NATS servers at these `URLs`, joined by commas")
	set.StringVar(&n.Credentials, "nats-credentials", "", "log in to NATS with this credentials `file`")
	set.StringVar(&n.CA, "nats-ca", "", "require TLS to NATS, and check its certificate against this PEM `file`")
	set.StringVar(&n.Cert, "nats-cert", "", "show NATS the client certificate in this PEM `file`")
	set.StringVar(&n.Key, "nats-key", "", "that certificate's private key, a PEM `file`")
	set.IntVar(&n.Replicas, "nats-replicas", 0,
		"`copies` of each JetStream stream that does not exist yet (default 3 in a cluster, or else 1)")
}

// AddMachineFlags adds the flags of a machine that runs enclaves.
func (f *Flags) AddMachineFlags(command *pflag.FlagSet) {
	f.machine = true
	c := &f.config
	f.set.StringVar(&c.TPM, "tpm", c.TPM, "the `TPM`: simulator, swtpm:SOCKET, or a device such as /dev/tpmrm0")
	f.set.DurationVar(&c.TPMDelay, "tpm-delay", 0,
		"make a software TPM take this long over each quote; a chip takes about 196ms")
	f.set.StringVar(&c.EventLog, "event-log", c.EventLog, "the firmware's event log `file`, for enrolment")
	f.set.Int64Var(&c.Limits.PSIItemsPerDay, "psi-quota", c.Limits.PSIItemsPerDay,
		"PSI `items` a day for each client and dataset")
	f.set.Int64Var(&c.Limits.PSIDatasetItemsPerDay, "psi-dataset-quota", 0,
		"PSI `items` a day for each dataset, from all clients together (default: no limit)")
	f.set.Int64Var(&c.Limits.ModelRowsPerDay, "model-quota", c.Limits.ModelRowsPerDay,
		"`rows` a day for each client and model")
	f.set.Int64Var(&c.Limits.ModelDatasetRowsPerDay, "model-dataset-quota", 0,
		"`rows` a day for each model, from all clients together (default: no limit)")
	f.set.Var((*sizeValue)(&c.BatchLog.Size), "batch-log-size", "begin a new file of the batch log at this `size`")
	f.set.IntVar(&c.BatchLog.Keep, "batch-log-keep", 0,
		"delete all but the newest `N` earlier files of the batch log (default: keep all)")
	f.set.IntVar(&c.NATS.Shard, "shard", config.AnyShard,
		"in a fleet, hold shard `N` of each published dataset, modulo its number of shards "+
			"(default: the lowest number that no worker has)")
	f.set.Lookup("shard").DefValue = "0" // so that the help shows no number
	command.StringArrayVar(&f.datasets, "dataset", nil, "serve a dataset, as `NAME=FILE`; repeats")
	record(f.set)
	command.AddFlagSet(f.set)
}

// Load returns the checked settings. Each flag, such as --tls-cert, can also be
// given in the environment, as ARGOS_TLS_CERT.
func (f *Flags) Load() (config.Config, error) {
	// The flags are bound to f.config, so take their values before the file replaces them.
	overrides := f.overrides()

	c := &f.config
	*c = config.Default()
	c.Listen = "" // to tell whether anything gives an address
	if path := cmp.Or(f.path, os.Getenv(variable("config"))); path != "" {
		if err := c.Read(path); err != nil {
			return config.Config{}, err
		}
	}
	for name, value := range overrides {
		if err := f.set.Lookup(name).Value.(*recorded).replay(value); err != nil {
			return config.Config{}, fmt.Errorf("%s: %w", variable(name), err)
		}
	}
	if err := f.addDatasets(); err != nil {
		return config.Config{}, err
	}
	if err := c.ResolvePaths(""); err != nil {
		return config.Config{}, err
	}

	// A worker of a fleet opens no port unasked.
	isWorker := f.machine && c.NATS.URL != ""
	if c.Listen == "" && !isWorker {
		c.Listen = config.Default().Listen
	}
	return *c, cmdenv.WithAdvice(c.Check(), advice)
}

// overrides returns what the command line, or else the environment, gives for each flag.
func (f *Flags) overrides() map[string]string {
	values := map[string]string{}
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			values[flag.Name] = flag.Value.(*recorded).text
		} else if value := os.Getenv(variable(flag.Name)); value != "" {
			values[flag.Name] = value
		}
	})
	return values
}

func (f *Flags) addDatasets() error {
	c := &f.config
	given, err := cmdenv.NamedFiles("dataset", f.datasets)
	if err != nil {
		return err
	}
	if c.Datasets == nil && len(given) > 0 {
		c.Datasets = map[string]string{}
	}
	maps.Copy(c.Datasets, given)
	return nil
}

func variable(flag string) string {
	return "ARGOS_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}
