package psi_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/psi"
	"github.com/argos/argos/transcript"
	"github.com/argos/argos/verifier"
)

// A step is one request in a dishonest operator's hands.
type step struct {
	cheat.Request
	// call counts the client's calls from 0, and is -1 for any other request.
	call   int
	honest func(cheat.Request) cheat.Response
}

func (s *step) forward() cheat.Response { return s.honest(s.Request) }

// A record is what became of a client behind such an operator.
type record struct {
	mu       sync.Mutex
	sizes    []int // of the client's calls
	verified bool
}

func through(s *testenv.Server, handle func(*step) cheat.Response) (*record, *client.Client) {
	o := new(record)
	front := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
		m := &step{r, -1, honest}
		o.mu.Lock()
		if r.IsCall() {
			m.call = len(o.sizes)
			o.sizes = append(o.sizes, len(r.Body))
		}
		o.mu.Unlock()
		return handle(m)
	})
	return o, front.Client(client.OnVerified(func([]*client.Result) { o.verified = true }))
}

// Decryption starts only after a run is verified, so a run that never was has decrypted nothing.
func checkCaught(t *testing.T, o *record, c *client.Client, mine []string) {
	t.Helper()
	result, err := psi.Match(t.Context(), c, "set", mine)
	if !errors.Is(err, verifier.ErrFailed) || result != nil || o.verified {
		t.Fatalf("got %+v, %v; verified: %v", result, err, o.verified)
	}
}

func statementOf(t *testing.T, s *testenv.Server, name string) (statement transcript.Statement) {
	c, err := transport.New(s.URL)
	if err != nil {
		t.Fatal(err)
	}
	service, err := c.Service(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	if err := statement.UnmarshalBinary(service.Statements[0]); err != nil {
		t.Fatal(err)
	}
	return statement
}

// A router gives the real service and statement behind the i-th statement that was offered.
type router func(i int) (string, transcript.Statement)

func always(name string, real transcript.Statement) router {
	return func(int) (string, transcript.Statement) { return name, real }
}

// offer answers a request for the service "set" with these statements, and opens an
// exchange on whichever real service route gives for the statement that the client names.
func offer(statements []transcript.Statement, route router) func(*step) cheat.Response {
	return func(m *step) cheat.Response {
		if m.Method == http.MethodGet {
			service := httpwire.Service{Name: "set"}
			for _, statement := range statements {
				encoded, _ := statement.MarshalBinary()
				service.Statements = append(service.Statements, encoded)
			}
			body, _ := json.Marshal(service)
			header := http.Header{"Content-Type": {httpwire.TypeJSON}}
			return cheat.Response{Status: http.StatusOK, Header: header, Body: body}
		}
		query := m.URL.Query()
		for i, statement := range statements {
			if query.Get("statement") == statement.Digest().String() {
				name, real := route(i)
				query.Set("statement", real.Digest().String())
				m.URL.Path = "/v1/services/" + name + "/exchanges"
				m.URL.RawQuery = query.Encode()
				break
			}
		}
		return m.forward()
	}
}

func TestCheatingServers(t *testing.T) {
	skipIfShort(t)
	mine := numbered(95, 105)
	// All three sets have one layout, so a swap shows only in the evidence.
	s := testenv.Start(t, testenv.Options{Datasets: map[string]string{
		"set": plain(t, numbered(0, 100)), "none": plain(t, numbered(200, 300)), "all": plain(t, numbered(50, 150)),
	}})
	honest, c := through(s, (*step).forward)
	checkMatch(t, c, "set", mine, numbered(95, 100))
	checkMatch(t, s.Client(), "all", mine, mine)
	set := statementOf(t, s, "set")

	for _, name := range []string{"none", "all"} {
		other := statementOf(t, s, name)
		toOther := always(name, other)
		t.Run("openly serves "+name, func(t *testing.T) {
			o, c := through(s, offer([]transcript.Statement{other}, toOther))
			checkCaught(t, o, c, mine)
			if len(o.sizes) > 0 {
				t.Error("the client sent its items")
			}
		})
		t.Run("secretly serves "+name, func(t *testing.T) {
			o, c := through(s, offer([]transcript.Statement{set}, toOther))
			checkCaught(t, o, c, mine)
		})
	}

	t.Run("lies about the layout", func(t *testing.T) {
		lie := set
		lie.Layout = append(make([]byte, 7), 99)
		o, c := through(s, offer([]transcript.Statement{lie}, always("set", set)))
		checkCaught(t, o, c, mine)
		if len(o.sizes) > 0 {
			t.Error("the client sent its items")
		}
	})

	t.Run("fills the client's memory", func(t *testing.T) {
		o, c := through(s, func(m *step) cheat.Response {
			answer := m.forward()
			if m.call != 1 {
				return answer
			}
			evidence, _ := answer.Parts()
			return answer.With(evidence, make([]byte, 1<<20))
		})
		checkCaught(t, o, c, mine)
		if len(o.sizes) != 2 {
			t.Errorf("the client went on: %v", o.sizes)
		}
	})

	for name, f := range forgeriesOf(len(honest.sizes)) {
		t.Run(name, func(t *testing.T) {
			o, c := through(s, f.handle)
			checkCaught(t, o, c, mine)
			if !slices.Equal(o.sizes, honest.sizes) {
				t.Errorf("the client sent %v, and to an honest server %v", o.sizes, honest.sizes)
			}
		})
	}
}

// A forgery changes the request or the reply of one call.
type forgery struct {
	call    int
	request func(input []byte)
	reply   func(input, output []byte) []byte
}

func (f forgery) handle(m *step) cheat.Response {
	if m.call != f.call {
		return m.forward()
	}
	if f.request != nil {
		f.request(m.Body)
	}
	answer := m.forward()
	if f.reply == nil {
		return answer
	}
	evidence, output := answer.Parts()
	return answer.With(evidence, f.reply(m.Body, output))
}

// forgeriesOf returns forgeries of each call of an exchange.
func forgeriesOf(calls int) map[string]forgery {
	swapFirstTwo := func(elements []byte) { copy(elements, slices.Concat(elements[32:64], elements[:32])) }
	reorder := func(_, output []byte) []byte {
		swapFirstTwo(output)
		return output
	}
	ones := func(_, output []byte) []byte { return bytes.Repeat([]byte{1}, len(output)) }
	flipLast := func(_, output []byte) []byte { return append(output[:len(output)-1], output[len(output)-1]^1) }
	forgeries := map[string]forgery{
		"OPRF reply reordered":    {reply: reorder},
		"OPRF reply is an echo":   {reply: func(input, _ []byte) []byte { return input }},
		"OPRF reply of identity":  {reply: func(_, output []byte) []byte { return make([]byte, len(output)) }},
		"OPRF reply not elements": {reply: ones},
		"OPRF reply empty":        {reply: func(_, _ []byte) []byte { return nil }},
		"OPRF request reordered":  {request: swapFirstTwo},
	}
	for call := 1; call < calls; call++ {
		forgeries[fmt.Sprint("reply ", call)] = forgery{call: call, reply: flipLast}
		forgeries[fmt.Sprint("query ", call)] = forgery{call: call, request: func(input []byte) { input[0] ^= 1 }}
	}
	return forgeries
}

// leaves returns the descendants of a process that have no children: a server's enclaves.
func leaves(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(field)
			if below := leaves(child); len(below) > 0 {
				pids = append(pids, below...)
			} else {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

func TestRelaunchBetweenTheRounds(t *testing.T) {
	skipIfShort(t)
	mine := numbered(95, 105)
	s := testenv.Start(t, testenv.Options{Datasets: map[string]string{"set": plain(t, numbered(0, 100))}})
	relaunch := func(t *testing.T) {
		before := leaves(s.Pid())
		for _, pid := range before {
			if process, err := os.FindProcess(pid); err != nil || process.Kill() != nil {
				t.Errorf("cannot kill the enclave %d", pid)
			}
		}
		testenv.Eventually(t, "the enclaves are back", func() bool {
			after := leaves(s.Pid())
			old := slices.ContainsFunc(after, func(pid int) bool { return slices.Contains(before, pid) })
			return len(after) == len(before) && !old && s.Ready()
		})
	}

	t.Run("the client starts over", func(t *testing.T) {
		var requests [][]byte
		_, c := through(s, func(m *step) cheat.Response {
			if m.call == 1 {
				relaunch(t)
			}
			if m.URL.Query().Has("nonce") {
				requests = append(requests, m.Body)
			}
			return m.forward()
		})
		checkMatch(t, c, "set", mine, numbered(95, 100))
		if len(requests) < 2 || bytes.Equal(requests[0], requests[1]) {
			t.Error("it did not start over with new blinds")
		}
	})

	// The new enclave has another OPRF key, so these replies would decrypt to "no match".
	t.Run("the operator hides it", func(t *testing.T) {
		var first cheat.Request
		var reopened string
		o, c := through(s, func(m *step) cheat.Response {
			switch m.call {
			case 0:
				first = m.Request
			case 1:
				relaunch(t)
				reopened = m.honest(first).Header.Get(httpwire.HeaderExchange)
			}
			if m.call > 0 {
				m.URL.Path = "/v1/exchanges/" + reopened
			}
			return m.forward()
		})
		checkCaught(t, o, c, mine)
	})
}

func TestEveryShardIsAskedAlike(t *testing.T) {
	parts := []io.WriterAt{new(dataset.Buffer), new(dataset.Buffer), new(dataset.Buffer)}
	if _, err := dataset.Split(bytes.NewReader(encode(t, dataset.Header{}, numbered(0, 300)...)), parts); err != nil {
		t.Fatal(err)
	}
	names := []string{"set", "second", "third"}
	files := map[string]string{}
	for i, name := range names {
		files[name] = save(t, *parts[i].(*dataset.Buffer))
	}
	s := testenv.Start(t, testenv.Options{Datasets: files})
	var statements []transcript.Statement
	for _, name := range names {
		statements = append(statements, statementOf(t, s, name))
	}
	fleet := offer(statements, func(i int) (string, transcript.Statement) { return names[i], statements[i] })

	o, c := through(s, fleet)
	checkMatch(t, c, "set", numbered(200, 400), numbered(200, 300))
	requests := slices.DeleteFunc(slices.Clone(o.sizes), func(size int) bool { return size != 256*32 })
	if len(requests) != len(names) || len(o.sizes) != 4*len(names) {
		t.Errorf("the client sent %v", o.sizes)
	}

	o, c = through(s, offer(statements, always(names[0], statements[0])))
	checkCaught(t, o, c, numbered(200, 400))
}
