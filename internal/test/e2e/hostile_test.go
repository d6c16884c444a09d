//go:build linux

package e2e

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

type honest = func(cheat.Request) cheat.Response

func caught(t testing.TB, out testenv.Outcome, cause string) {
	t.Helper()
	if out.Status != 3 || out.Stdout != "" || !strings.Contains(out.Stderr, cause) {
		t.Errorf("want status 3, no output and %q; got %+v", cause, out)
	}
}

// onCalls plays a trick on the calls of queries, and is honest about all else.
func onCalls(trick cheat.Trick) cheat.Trick {
	var uploads sync.Map
	return func(r cheat.Request, h honest) cheat.Response {
		if _, upload := uploads.Load(filepath.Base(r.URL.Path)); upload || r.URL.Query().Has("upload") {
			answer := h(r)
			uploads.Store(answer.Header.Get(httpwire.HeaderExchange), true)
			return answer
		}
		if r.IsCall() {
			return trick(r, h)
		}
		return h(r)
	}
}

func pauseSecondCall(s *testenv.Server, paused, resume chan struct{}) *testenv.Server {
	pause := sync.OnceFunc(func() {
		close(paused)
		<-resume
	})
	return s.Dishonest(onCalls(func(r cheat.Request, h honest) cheat.Response {
		if strings.HasPrefix(r.URL.Path, "/v1/exchanges/") {
			pause()
		}
		return h(r)
	}))
}

// column writes a table whose column x counts from first.
func column(t testing.TB, first, rows int) string {
	var csv strings.Builder
	csv.WriteString("x\n")
	for i := range rows {
		fmt.Fprintln(&csv, (first+i)%100)
	}
	return write(t, t.TempDir(), "rows.csv", csv.String())
}

func compute(s *testenv.Server, input, expr string) testenv.Outcome {
	return s.Argos("fhe", "run", "--input", input, "--expr", "y="+expr, "--range", "x=0:100")
}

// recorded returns the calls of one honest query, and their answers.
func recorded(t *testing.T, s *testenv.Server, input, expr string) (calls []cheat.Request, answers []cheat.Response) {
	compute(s.Dishonest(onCalls(func(r cheat.Request, h honest) cheat.Response {
		calls = append(calls, r)
		answers = append(answers, h(r))
		return answers[len(answers)-1]
	})), input, expr).Must(t)
	return calls, answers
}

// substitute replaces the bodies of a query's calls, in order.
func substitute(calls []cheat.Request, which func(i int) bool) cheat.Trick {
	i := -1
	return onCalls(func(r cheat.Request, h honest) cheat.Response {
		i++
		if which(i) {
			r.Body = calls[i].Body
		}
		return h(r)
	})
}

func rewriteEvidence(t *testing.T, change func(*transcript.Evidence)) cheat.Trick {
	return func(r cheat.Request, h honest) cheat.Response {
		answer := h(r)
		var e transcript.Evidence
		if encoded, output := answer.Parts(); r.IsCall() && e.UnmarshalBinary(encoded) == nil {
			change(&e)
			encoded, err := e.MarshalBinary()
			if err != nil {
				t.Error(err)
			}
			return answer.With(encoded, output)
		}
		return answer
	}
}

const notAttested = "did not attest this exchange"

func TestHostileServer(t *testing.T) {
	t.Parallel()
	s := testenv.Start(t, testenv.Options{})
	mine, theirs := column(t, 0, 10), column(t, 50, 10)

	t.Run("a changed output", func(t *testing.T) {
		caught(t, compute(s.Dishonest(cheat.FlipOutput), mine, "x+1"), notAttested)
	})
	t.Run("a changed input", func(t *testing.T) {
		calls, _ := recorded(t, s, theirs, "x+1")
		front := s.Dishonest(substitute(calls, func(i int) bool { return i == len(calls)-1 }))
		caught(t, compute(front, mine, "x+1"), notAttested)
	})
	t.Run("a changed circuit", func(t *testing.T) {
		calls, _ := recorded(t, s, mine, "x+2")
		front := s.Dishonest(substitute(calls, func(i int) bool { return i == 0 }))
		caught(t, compute(front, mine, "x+1"), notAttested)
	})
	t.Run("a changed statement", func(t *testing.T) {
		// The lie must be one that the client can form a query for, so the operator
		// serves under one name what the enclave called by another.
		echo := testenv.Start(t, testenv.Options{Echo: true})
		real := echoCall(t, echo, "").Statement
		front := echo.Dishonest(lieInStatement(t, real))
		_, err := testenv.Echo(t.Context(), front.Client(), "a")
		if err == nil || !strings.Contains(err.Error(), notAttested) {
			t.Errorf("got %v", err)
		}
		service, err := raw(t, s).Service(t.Context(), "fhe")
		must(t, err)
		front = s.Dishonest(lieInStatement(t, callTo(t, service, nil).Statement))
		caught(t, compute(front, mine, "x+1"), "verification failed")
	})
	t.Run("a replayed response", func(t *testing.T) {
		_, answers := recorded(t, s, mine, "x+1")
		i := -1
		front := s.Dishonest(onCalls(func(cheat.Request, honest) cheat.Response {
			i++
			return answers[i]
		}))
		caught(t, compute(front, mine, "x+1"), notAttested)
	})
	t.Run("two clients' responses swapped", func(t *testing.T) {
		left, right := make(chan cheat.Response, 1), make(chan cheat.Response, 1)
		var both sync.WaitGroup
		for input, boxes := range map[string][2]chan cheat.Response{mine: {left, right}, theirs: {right, left}} {
			front := s.Dishonest(onCalls(func(r cheat.Request, h honest) cheat.Response {
				if r.URL.Query().Has("more") {
					return h(r)
				}
				boxes[0] <- h(r)
				return <-boxes[1]
			}))
			both.Go(func() { caught(t, compute(front, input, "x+1"), notAttested) })
		}
		both.Wait()
	})
	t.Run("an unrestricted key's made-up quote", func(t *testing.T) { madeUpQuote(t, s, mine) })
	t.Run("another TPM", func(t *testing.T) {
		other := testenv.Start(t, testenv.Options{})
		env := append(s.Env(), "ARGOS_SERVER="+other.URL)
		caught(t, testenv.Run(t, env, "fhe", "run", "--input", mine, "--expr", "y=x+1"), "unknown TPM")
	})
}

func lieInStatement(t *testing.T, real transcript.Digest) cheat.Trick {
	return func(r cheat.Request, h honest) cheat.Response {
		if query := r.URL.Query(); query.Has("statement") {
			query.Set("statement", real.String())
			r.URL.RawQuery = query.Encode()
		}
		answer := h(r)
		if r.Method == http.MethodGet {
			var service httpwire.Service
			var statement transcript.Statement
			if json.Unmarshal(answer.Body, &service) != nil || statement.UnmarshalBinary(service.Statements[0]) != nil {
				t.Error("the listing does not parse")
			}
			statement.Layout = append(statement.Layout, 1)
			service.Statements[0], _ = statement.MarshalBinary()
			answer.Body, _ = json.Marshal(service)
		}
		return answer
	}
}

func TestHostileServerDropsOrReordersRounds(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := testenv.Start(t, testenv.Options{})
	long := column(t, 0, 200_000)
	calls, answers := recorded(t, s, long, "sum(x^8)")
	if len(calls) < 4 {
		t.Fatalf("the query has only %d calls", len(calls))
	}

	// The operator answers the second call itself, as the enclave would have. The
	// enclave counts rows, so it gets the third call twice.
	held := func(r cheat.Request) cheat.Response {
		header := http.Header{httpwire.HeaderExchange: {filepath.Base(r.URL.Path)}}
		return cheat.Response{Status: http.StatusOK, Header: header, Body: answers[1].Body}
	}
	for name, replay := range map[string]func(second, third cheat.Request) [2]cheat.Request{
		"dropped":   func(_, third cheat.Request) [2]cheat.Request { return [2]cheat.Request{third, third} },
		"reordered": func(second, third cheat.Request) [2]cheat.Request { return [2]cheat.Request{third, second} },
	} {
		t.Run(name, func(t *testing.T) {
			i := -1
			var second cheat.Request
			caught(t, compute(s.Dishonest(onCalls(func(r cheat.Request, h honest) cheat.Response {
				i++
				switch i {
				case 1:
					second = r
					return held(r)
				case 2:
					rounds := replay(second, r)
					h(rounds[0])
					return h(rounds[1])
				}
				return h(r)
			})), long, "sum(x^8)"), notAttested)
		})
	}
}

// alteredInstallation returns an argos beside a program with one byte appended:
// the same behaviour, and another measurement.
func alteredInstallation(t *testing.T, program string) string {
	bin := t.TempDir()
	for _, name := range []string{"argos", "argos-monitor", "argos-enclave"} {
		data, err := os.ReadFile(filepath.Join(testenv.Bin(t), name))
		if name == program {
			data = append(data, 0)
		}
		must(t, err, os.WriteFile(filepath.Join(bin, name), data, 0o700))
	}
	return filepath.Join(bin, "argos")
}

// Not parallel: a program cannot run while another test's fork holds it open for writing.
func TestHostileServerRunsOtherCode(t *testing.T) {
	s := testenv.Start(t, testenv.Options{})
	for program, cause := range map[string]string{
		"argos-enclave": "wrong enclave program",
		"argos-monitor": "PCR 23",
	} {
		s.Program = alteredInstallation(t, program)
		s.Restart()
		caught(t, compute(s, column(t, 0, 10), "x+1"), cause)
	}
}

// A key that is not restricted signs anything, so the operator can write the
// quote. Such a key must fail whether or not it has got into the policy.
func madeUpQuote(t *testing.T, s *testenv.Server, input string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	point, err := key.PublicKey.Bytes()
	must(t, err)
	policy := s.Policy().Bytes()
	enrolled := regexp.MustCompile(`ak: "?([0-9a-f]+)`).FindSubmatch(policy)[1]
	area, err := hex.DecodeString(string(enrolled))
	must(t, err)
	public, err := tpm2.Unmarshal[tpm2.TPMTPublic](area)
	must(t, err)
	public.ObjectAttributes.Restricted = false
	public.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{
		X: tpm2.TPM2BECCParameter{Buffer: point[1:33]},
		Y: tpm2.TPM2BECCParameter{Buffer: point[33:]},
	})
	area = tpm2.Marshal(public)

	forge := func(claimOwnKey bool) *testenv.Server {
		return s.Dishonest(rewriteEvidence(t, func(e *transcript.Evidence) {
			q := &e.Batch.Quote
			digest := sha256.Sum256(q.Attest)
			r, s, _ := ecdsa.Sign(rand.Reader, key, digest[:])
			q.Signature = tpm2.Marshal(tpm2.TPMTSignature{
				SigAlg: tpm2.TPMAlgECDSA,
				Signature: tpm2.NewTPMUSignature(tpm2.TPMAlgECDSA, &tpm2.TPMSSignatureECC{
					Hash:       tpm2.TPMAlgSHA256,
					SignatureR: tpm2.TPM2BECCParameter{Buffer: r.FillBytes(make([]byte, 32))},
					SignatureS: tpm2.TPM2BECCParameter{Buffer: s.FillBytes(make([]byte, 32))},
				}),
			})
			if claimOwnKey {
				q.Key = sha256.Sum256(area)
			}
		}))
	}
	caught(t, compute(forge(false), input, "x+1"), "bad quote")
	caught(t, compute(forge(true), input, "x+1"), "unknown TPM")

	front := forge(true)
	policy = bytes.Replace(policy, enrolled, hex.AppendEncode(nil, area), 1)
	front.PolicyPath = write(t, t.TempDir(), "policy.yaml", string(policy))
	out := compute(front, input, "x+1")
	if out.Status < 2 || out.Stdout != "" || !strings.Contains(out.Stderr, "restricted") {
		t.Errorf("with the key in the policy: %+v", out)
	}
}
