// Package loopback runs a whole fleet on one machine, for `make fleet` and for
// tests: three nats-server processes, gateways, and workers with simulated TPMs.
package loopback

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/serve/local"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/transport"
)

const natsNodes = 3

// The first of the usual ports of each kind.
const (
	natsClientPort = 4222
	natsRoutePort  = 6222
	gatewayPort    = 8080
)

// Options describe a fleet.
type Options struct {
	// Bin holds the Argos programs. Dir takes the fleet's state and logs, and a
	// fleet that is started in it again has the same datasets and TPMs.
	Bin, Dir          string
	Gateways, Workers int
	// UsualPorts puts NATS on 4222 and up and gateways on 8080 and up, not on any free ports.
	UsualPorts bool
	// WorkerArgs are more flags of `argos serve`.
	WorkerArgs []string
}

// A Fleet is the running processes. Worker i has --shard i.
type Fleet struct {
	NATS, Gateways, Workers []*local.Process
	// NATSURL and URL join those of all NATS servers and of all gateways.
	NATSURL, URL string
	// Policy enrols the workers, and Token is an admin's. Both are paths.
	Policy, Token string

	options Options
}

// Start returns once every worker has joined and is enrolled.
func Start(ctx context.Context, o Options) (*Fleet, error) {
	f := &Fleet{options: o, Policy: filepath.Join(o.Dir, "policy.yaml"), Token: filepath.Join(o.Dir, "admin.token")}
	if err := f.start(ctx); err != nil {
		f.Stop()
		return nil, err
	}
	return f, nil
}

func (f *Fleet) start(ctx context.Context) error {
	o := f.options
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return err
	}
	clients := make([]string, natsNodes)
	routes := make([]string, natsNodes)
	gateways := make([]string, o.Gateways)
	err := o.pickPorts(map[int][]string{natsClientPort: clients, natsRoutePort: routes, gatewayPort: gateways})
	if err != nil {
		return err
	}
	f.NATSURL = joinURLs("nats://", clients)
	f.URL = joinURLs("http://", gateways)

	if err := f.startNATS(clients, routes); err != nil {
		return err
	}
	if err := f.startGateways(gateways); err != nil {
		return err
	}
	for i := range o.Workers {
		if _, err := f.AddWorker(append([]string{"--shard", fmt.Sprint(i)}, o.WorkerArgs...)...); err != nil {
			return err
		}
	}
	if err := f.Await(ctx, o.Workers); err != nil {
		return err
	}
	return f.enrol(ctx)
}

func joinURLs(scheme string, addresses []string) string {
	return scheme + strings.Join(addresses, ","+scheme)
}

// pickPorts fills each list with addresses that nothing listens on.
func (o Options) pickPorts(lists map[int][]string) error {
	for first, list := range lists {
		for i := range list {
			port := 0
			if o.UsualPorts {
				port = first + i
			}
			l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			if err != nil {
				return err
			}
			defer l.Close()
			list[i] = l.Addr().String()
		}
	}
	return nil
}

// NATSServer builds nats-server from the module that go.mod names, and returns its path.
func NATSServer() (string, error) {
	mod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	cmd := exec.Command("make", "-s", "nats-server")
	cmd.Dir = filepath.Dir(strings.TrimSpace(string(mod)))
	cmd.Stderr = os.Stderr
	return filepath.Join(cmd.Dir, ".tools", "nats-server"), cmd.Run()
}

func (f *Fleet) startNATS(clients, routes []string) error {
	program, err := NATSServer()
	if err != nil {
		return fmt.Errorf("building nats-server: %w", err)
	}
	settings := filepath.Join(f.options.Dir, "nats.conf")
	if err := os.WriteFile(settings, []byte("jetstream { sync_interval: always }\n"), 0o600); err != nil {
		return err
	}
	for i := range natsNodes {
		name := fmt.Sprint("nats-", i)
		host, port, _ := net.SplitHostPort(clients[i])
		p := f.process(name, program,
			"--config", settings,
			"--name", name,
			"--addr", host,
			"--port", port,
			"--jetstream",
			"--store_dir", filepath.Join(f.options.Dir, name),
			"--cluster_name", "argos",
			"--cluster", "nats://"+routes[i],
			"--routes", joinURLs("nats://", routes))
		f.NATS = append(f.NATS, p)
		if err := p.Start(); err != nil {
			return err
		}
	}
	return nil
}

func (f *Fleet) startGateways(addresses []string) error {
	secret, token, err := access.NewToken("admin", access.RoleAdmin)
	if err != nil {
		return err
	}
	if err := os.WriteFile(f.Token, []byte(secret+"\n"), 0o600); err != nil {
		return err
	}
	settings := filepath.Join(f.options.Dir, "gateway.yaml")
	text := fmt.Appendf(nil, "tokens:\n  - {name: admin, hash: %q, admin: true}\n", token.Hash)
	if err := os.WriteFile(settings, text, 0o600); err != nil {
		return err
	}
	for i, address := range addresses {
		name := fmt.Sprint("gateway-", i)
		p := f.process(name, f.argos(), "gateway", "--config", settings, "--nats", f.NATSURL, "--listen", address)
		f.Gateways = append(f.Gateways, p)
		if err := p.Start(); err != nil {
			return err
		}
	}
	return nil
}

// AddWorker starts one more worker, with a new TPM.
func (f *Fleet) AddWorker(args ...string) (*local.Process, error) {
	name := fmt.Sprint("worker-", len(f.Workers))
	p := f.process(name, f.argos(), "serve", "--nats", f.NATSURL, "--state", filepath.Join(f.options.Dir, name))
	p.Command = append(p.Command, args...)
	f.Workers = append(f.Workers, p)
	return p, p.Start()
}

func (f *Fleet) argos() string { return filepath.Join(f.options.Bin, "argos") }

func (f *Fleet) process(name, program string, args ...string) *local.Process {
	return &local.Process{
		Name:    name,
		Log:     filepath.Join(f.options.Dir, name+".log"),
		Command: append([]string{program}, args...),
	}
}

// Processes returns the workers, the gateways and the NATS servers, in that order.
func (f *Fleet) Processes() []*local.Process { return slices.Concat(f.Workers, f.Gateways, f.NATS) }

// Await returns once every gateway is ready and hears so many workers, with all their services loaded.
func (f *Fleet) Await(ctx context.Context, workers int) error {
	for url := range strings.SplitSeq(f.URL, ",") {
		gateway, err := transport.New(url)
		if err != nil {
			return err
		}
		defer gateway.HTTP.CloseIdleConnections()
		err = local.Await(ctx, func() error { return settled(ctx, gateway, workers) }, f.Processes()...)
		if err != nil {
			return fmt.Errorf("the fleet did not come up: %w", err)
		}
	}
	return nil
}

func settled(ctx context.Context, gateway *transport.Client, workers int) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	status, err := gateway.Status(ctx)
	if err != nil {
		return err
	}
	if !status.Ready || len(status.Workers) != workers {
		return fmt.Errorf("%d of %d workers are up, with the problems %q",
			len(status.Workers), workers, status.Problems)
	}
	for _, w := range status.Workers {
		for _, s := range w.Services {
			if !s.Ready {
				return fmt.Errorf("worker %s has not loaded %s: %s", w.ID, s.Name, s.Problem)
			}
		}
	}
	return nil
}

// enrol writes a new development policy, since the programs may have been rebuilt.
// It keeps an earlier one's datasets.
func (f *Fleet) enrol(ctx context.Context) error {
	policy, err := local.ProgramsIn(f.options.Bin).Enrol(ctx, f.URL)
	if err != nil {
		return err
	}
	if earlier, err := os.ReadFile(f.Policy); err == nil {
		if policy, err = withDatasetsOf(earlier, policy); err != nil {
			return fmt.Errorf("%s: %w", f.Policy, err)
		}
	}
	return os.WriteFile(f.Policy, policy, 0o600)
}

func withDatasetsOf(earlier, policy []byte) ([]byte, error) {
	source, err := policyfile.Parse(earlier)
	if err != nil {
		return nil, err
	}
	return policyedit.Text(policy, func(doc *policyfile.Document) error {
		doc.Datasets = source.Datasets
		return nil
	})
}

// Stop ends every process.
func (f *Fleet) Stop() {
	for _, group := range [][]*local.Process{f.Workers, f.Gateways, f.NATS} {
		local.Stop(group...)
	}
}
