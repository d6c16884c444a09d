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
	"github.com/argos/argos/internal/serve/local"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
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
	s := &Server{settings: Settings{Rig: r, Workload: w, State: state, Joined: joined}}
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
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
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
	if err := local.AwaitLoaded(ctx, s.URL); err != nil {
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

func (s *Server) enrol(ctx context.Context) error {
	c := s.settings
	references := local.References{
		Monitor: c.Monitor,
		Enclave: c.Enclave,
		Custom:  []enroll.Program{{Application: c.Name(), Path: c.BenchEnclave, Args: c.Args}},
	}
	if c.Joined {
		references.Monitor = c.Self
	}
	if c.Dataset != "" {
		references.Datasets = map[string]transcript.Digest{c.Name(): c.Commitment}
	}
	text, err := references.Enrol(ctx, s.URL)
	if err != nil {
		return err
	}
	s.Policy, err = verifier.ParsePolicy(text)
	return err
}

// Exchange implements [Side]. It verifies the receipt, and is safe for concurrent use.
func (s *Server) Exchange(ctx context.Context, inputs [][]byte) (outputs [][]byte, err error) {
	err = s.run(ctx, func(x *client.Exchange) error {
		last := len(inputs) - 1
		if _, err := callEach(ctx, x, inputs[:last]); err != nil {
			return err
		}
		result, err := x.Finish(ctx, inputs[last])
		if err != nil {
			return err
		}
		outputs = result.Outputs
		return nil
	})
	return outputs, err
}

// Rehearse implements [Side].
func (s *Server) Rehearse(ctx context.Context, inputs [][]byte) (outputs [][]byte, err error) {
	err = s.run(ctx, func(x *client.Exchange) error {
		outputs, err = callEach(ctx, x, inputs)
		return err
	})
	return outputs, err
}

// run opens an exchange with the workload.
func (s *Server) run(ctx context.Context, use func(*client.Exchange) error) error {
	dataset := ""
	if s.settings.Dataset != "" {
		dataset = s.settings.Name()
	}
	return s.Client.Run(ctx, s.settings.Name(), dataset, func(shards []*client.Target) error {
		return use(shards[0].Open())
	})
}

func callEach(ctx context.Context, x *client.Exchange, inputs [][]byte) (outputs [][]byte, err error) {
	outputs = make([][]byte, len(inputs))
	for i, input := range inputs {
		if outputs[i], err = x.Call(ctx, input); err != nil {
			return nil, err
		}
	}
	return outputs, nil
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
	if err != nil {
		return 0, err
	}
	var seconds float64
	for _, service := range families["argos_call_seconds"].GetMetric() {
		seconds += service.GetHistogram().GetSampleSum()
	}
	return time.Duration(seconds * float64(time.Second)), nil
}
