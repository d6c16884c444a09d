package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/audit/enroll"
	"github.com/argos/argos/internal/audit/policyedit"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/verifier"
)

// MaxClients is how many connections a [Server]'s client keeps open.
const MaxClients = 8192

// A Server is a workload behind a monitor and the HTTP side, enrolled and ready.
type Server struct {
	URL    string
	Policy *verifier.Policy
	Client *client.Client

	settings  Settings
	cmd       *exec.Cmd
	stdin     io.Closer
	transport *transport.Client
	enclave   int   // its process ID
	others    []int // the HTTP side's, the monitor's and the idle FHE enclave's
}

// StartServer returns once the dataset is loaded.
func (r Rig) StartServer(ctx context.Context, w Workload, joined bool) (*Server, error) {
	state, err := os.MkdirTemp(r.Dir, "state")
	if err != nil {
		return nil, err
	}
	s := &Server{settings: Settings{r, w, state, joined}}
	encoded, err := json.Marshal(s.settings)
	if err != nil {
		return nil, err
	}
	s.cmd = exec.Command(r.Self, ServeCommand, string(encoded))
	s.cmd.Stderr = os.Stderr
	if s.stdin, err = s.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := s.cmd.StdoutPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	if err := s.connect(ctx, stdout); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Stop returns once the server has let go of the TPM.
func (s *Server) Stop() {
	if s.transport != nil {
		s.transport.HTTP.CloseIdleConnections()
	}
	s.stdin.Close()
	_ = s.cmd.Wait() // it explains itself on standard error
}

func (s *Server) connect(ctx context.Context, stdout io.Reader) (err error) {
	if _, err := fmt.Fscanln(stdout, &s.URL); err != nil {
		return errors.New("the server did not start")
	}
	if s.transport, err = transport.New(s.URL); err != nil {
		return err
	}
	s.transport.HTTP.Transport.(*http.Transport).MaxIdleConnsPerHost = MaxClients
	if err := s.awaitLoad(ctx); err != nil {
		return err
	}
	if err := s.enrol(ctx); err != nil {
		return err
	}
	if s.Client, err = client.New(s.URL, s.Policy, client.WithHTTPClient(s.transport.HTTP)); err != nil {
		return err
	}
	return s.findProcesses()
}

func (s *Server) awaitLoad(ctx context.Context) error {
	for wait := time.Millisecond; ; wait = min(2*wait, 100*time.Millisecond) {
		status, err := s.transport.Status(ctx)
		if err != nil || status.Ready {
			return err
		}
		for _, service := range status.Workers[0].Services {
			if service.Problem != "" {
				return fmt.Errorf("loading %s: %s", service.Name, service.Problem)
			}
		}
		time.Sleep(wait)
	}
}

func (s *Server) enrol(ctx context.Context) error {
	c := s.settings
	monitor := c.Monitor
	if c.Joined {
		monitor = c.Self
	}
	policy, err := enroll.Development(ctx, s.URL, monitor, c.Enclave, enroll.Program{Application: c.Name(), Path: c.BenchEnclave, Args: c.Args})
	if err == nil && c.Dataset != "" {
		policy, err = policyedit.Pin(policy, c.Name(), c.Commitment)
	}
	if err == nil {
		s.Policy, err = verifier.ParsePolicy(policy)
	}
	return err
}

// Exchange implements [Side]. It verifies the receipt, and is safe for concurrent use.
func (s *Server) Exchange(ctx context.Context, inputs [][]byte) ([][]byte, error) {
	return s.exchange(ctx, inputs, true)
}

// Rehearse implements [Side].
func (s *Server) Rehearse(ctx context.Context, inputs [][]byte) ([][]byte, error) {
	return s.exchange(ctx, inputs, false)
}

func (s *Server) exchange(ctx context.Context, inputs [][]byte, finish bool) ([][]byte, error) {
	dataset, outputs := "", make([][]byte, len(inputs))
	if s.settings.Dataset != "" {
		dataset = s.settings.Name()
	}
	err := s.Client.Run(ctx, s.settings.Name(), dataset, func(shards []*client.Target) (err error) {
		x := shards[0].Open()
		for i, input := range inputs {
			if finish && i == len(inputs)-1 {
				result, err := x.Finish(ctx, input)
				if err == nil {
					outputs = result.Outputs
				}
				return err
			}
			if outputs[i], err = x.Call(ctx, input); err != nil {
				return err
			}
		}
		return nil
	})
	return outputs, err
}

// CallTime returns how long all calls so far have spent in the monitor and the
// enclave, as the HTTP side sees it.
func (s *Server) CallTime(ctx context.Context) (time.Duration, error) {
	response, err := s.transport.Do(ctx, transport.Request{Method: http.MethodGet, Path: "metrics"})
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	var seconds float64
	for _, service := range families["argos_call_seconds"].GetMetric() {
		seconds += service.GetHistogram().GetSampleSum()
	}
	return time.Duration(seconds * float64(time.Second)), err
}
