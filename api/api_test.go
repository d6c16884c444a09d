package api

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/access"
	"github.com/argos/argos/internal/web/config"
	"github.com/argos/argos/internal/web/httpwire"
	"github.com/argos/argos/transcript"
)

// mirror is a backend that answers a call with its input.
type mirror struct{ wait time.Duration }

func (mirror) Services(context.Context) ([]httpwire.Service, error) {
	return []httpwire.Service{{Name: "a", Statements: [][]byte{{1}}, Publication: "note"}}, nil
}

func (m mirror) Call(ctx context.Context, _ string, call httpwire.Call) (httpwire.Reply, error) {
	select {
	case <-time.After(m.wait):
	case <-ctx.Done():
		return httpwire.Reply{}, ctx.Err()
	}
	if bytes.HasPrefix(call.Input, []byte("refuse")) {
		return httpwire.Reply{}, wire.Refuse(wire.Invalid, "bad input %s", call.Input)
	}
	return httpwire.Reply{Exchange: "a", Output: call.Input}, nil
}

func (mirror) Status(context.Context) (httpwire.Status, error) {
	return httpwire.Status{Ready: true, Workers: []httpwire.WorkerStatus{{
		Worker: httpwire.Worker{ID: "w", Started: time.Now()},
		Services: []httpwire.ServiceStatus{
			{Name: "a", Commitment: transcript.Digest{1}, Version: 1, Expires: time.Now()},
		},
	}}}, nil
}

func (mirror) Publish(_ context.Context, _ httpwire.Publish, body io.Reader) error {
	_, err := io.Copy(io.Discard, body)
	return err
}

func (mirror) Abandon(context.Context, string) error { return nil }

func (mirror) Identity(context.Context, string) ([]byte, error) { return []byte{1}, nil }

func (mirror) Activate(context.Context, string, []byte) ([]byte, error) { return []byte{1}, nil }

func (mirror) EventLog(context.Context, string) ([]byte, error) { return []byte{1}, nil }

func (mirror) Batches(context.Context, uint64) ([]byte, error) { return []byte{1}, nil }

func (mirror) Unpublish(context.Context, string) error { return nil }

func (mirror) Publications(context.Context, string) ([]byte, error) { return []byte("note"), nil }

var (
	hex64    = strings.Repeat("ab", 32)
	openPath = "/v1/services/a/exchanges?statement=" + hex64 + "&nonce=" + hex64
)

func handler(c config.Config) http.Handler {
	return New(mirror{}, c, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
}

func token(c *config.Config, admin bool) string {
	secret, t, _ := access.NewToken("", access.Token{Admin: admin}.Role())
	c.Tokens = append(c.Tokens, t)
	return secret
}

func newRequest(method, path, token, body string) *http.Request {
	r := httptest.NewRequest(method, path, strings.NewReader(body))
	r.RemoteAddr = "127.0.0.1:1"
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	return r
}

func serve(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

// The served file and the router must list the same routes, and each route must
// answer as the file says, with a token and without.
func TestOpenAPIMatchesTheRoutes(t *testing.T) {
	c := config.Default()
	admin := token(&c, true)
	token(&c, false) // closes the server to clients that have none
	c.SignedPolicy = filepath.Join(t.TempDir(), "policy")
	if err := os.WriteFile(c.SignedPolicy, []byte("signed"), 0o600); err != nil {
		t.Fatal(err)
	}
	h := handler(c)
	doc, err := openapi3.NewLoader().LoadFromData(serve(h, newRequest("GET", "/openapi.yaml", "", "")).Body.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	router, err := legacy.NewRouter(doc) // validates it too
	if err != nil {
		t.Fatal(err)
	}

	var described []string
	for path, item := range doc.Paths.Map() {
		for method, op := range item.Operations() {
			described = append(described, method+" "+path)
			public := op.Security != nil && len(*op.Security) == 0
			for _, secret := range []string{admin, ""} {
				r := newRequest(method, exampleURL(path, op), secret, "")
				w := serve(h, r)
				if ok := w.Code/100 == 2; ok != (public || secret != "") {
					t.Errorf("%s %s with token %t: %d %s", method, path, secret != "", w.Code, w.Body)
				}
				if err := validateResponse(router, r, w); err != nil {
					t.Errorf("%s %s: %v", method, path, err)
				}
			}
		}
	}
	slices.Sort(described)
	if routed := sortedRoutes(h); !slices.Equal(routed, described) {
		t.Errorf("routed %q\ndescribed %q", routed, described)
	}
}

func sortedRoutes(h http.Handler) []string {
	var routed []string
	collect := func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		routed = append(routed, method+" "+path)
		return nil
	}
	_ = chi.Walk(h.(chi.Routes), collect)
	slices.Sort(routed)
	return routed
}

// exampleURL fills in an operation's path and its required parameters.
func exampleURL(path string, op *openapi3.Operation) string {
	url := strings.NewReplacer("{name}", "a", "{exchange}", "a").Replace(path) + "?"
	for _, p := range op.Parameters {
		if p.Value.In == "query" && p.Value.Required {
			url += p.Value.Name + "=" + hex64 + "&"
		}
	}
	return url
}

func validateResponse(router routers.Router, r *http.Request, w *httptest.ResponseRecorder) error {
	route, params, err := router.FindRoute(r)
	if err != nil {
		return err
	}
	return openapi3filter.ValidateResponse(r.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: r, Route: route, PathParams: params},
		Status:                 w.Code,
		Header:                 w.Header(),
		Body:                   io.NopCloser(w.Body),
	})
}

func wantProblem(t *testing.T, resp *http.Response, status int, cause string) {
	t.Helper()
	defer resp.Body.Close()
	var p httpwire.Problem
	err := json.NewDecoder(resp.Body).Decode(&p)
	isProblem := err == nil && resp.Header.Get("Content-Type") == httpwire.TypeProblem
	if !isProblem || resp.StatusCode != status || p.Status != status || !strings.Contains(p.Detail, cause) {
		t.Errorf("got %d %+v (%v), want %d naming %q", resp.StatusCode, p, err, status, cause)
	}
	if retry := resp.Header.Get("Retry-After"); (status == 429 || status == 503) != (retry != "") {
		t.Errorf("status %d has Retry-After %q", status, retry)
	}
}

func refuses(t *testing.T, h http.Handler, r *http.Request, status int, cause string) {
	t.Helper()
	wantProblem(t, serve(h, r).Result(), status, cause)
}

func TestMalformedRequestsNameTheirCause(t *testing.T) {
	h := handler(config.Default())
	for _, c := range []struct {
		method, path, body string
		status             int
		cause              string
	}{
		{"POST", "/v1/services/a/exchanges?nonce=" + hex64, "", 400, "statement"},
		{"POST", openPath[:len(openPath)-2], "", 400, "nonce"},
		{"POST", openPath + "&more=yes", "", 400, "more"},
		{"POST", strings.Replace(openPath, "exchanges", "probe", 1), "x", 413, "limit"},
		{"POST", "/v1/identity/activate", strings.Repeat("x", 5000), 413, "4096"},
		{"GET", "/v1/services/%1b", "", 400, "not a valid name"},
		{"GET", "/v1/services/b", "", 404, `it has ["a"]`},
		{"GET", "/v1/batches?from=-1", "", 400, "from"},
		{"GET", "/v1/policy", "", 404, "--signed-policy"},
		{"GET", openPath, "", 405, "POST"},
		{"GET", "/v2", "", 404, "openapi"},
	} {
		refuses(t, h, newRequest(c.method, c.path, "", c.body), c.status, c.cause)
	}
}

func TestBrokenBodies(t *testing.T) {
	t.Parallel()
	c := config.Default()
	c.Limits.SlowClient = 200 * time.Millisecond
	s := httptest.NewServer(handler(c))
	defer s.Close()
	for _, c := range []struct {
		rest   string
		cut    bool
		status int
		cause  string
	}{
		{"Content-Length: 99999999999\r\n\r\n", false, 413, "over this route's limit"},
		{"Content-Length: 10\r\n\r\nabc", true, 400, "truncated after 3 bytes"},
		{"Content-Length: 10\r\n\r\nabc", false, 408, "too slow"},
		{"Transfer-Encoding: chunked\r\n\r\nzz\r\n", false, 400, "truncated"},
	} {
		conn, err := net.Dial("tcp", s.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\n%s", openPath, c.rest)
		if c.cut {
			_ = conn.(*net.TCPConn).CloseWrite()
		}
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		wantProblem(t, resp, c.status, c.cause)
	}
}

func TestACallMayOutlastTheTimeoutForItsBody(t *testing.T) {
	t.Parallel()
	c := config.Default()
	c.Limits.SlowClient = 500 * time.Millisecond
	slow := mirror{wait: time.Second}
	s := httptest.NewServer(New(slow, c, slog.New(slog.DiscardHandler), prometheus.NewRegistry()))
	defer s.Close()
	resp, err := http.Post(s.URL+openPath, httpwire.TypeBinary, strings.NewReader("input"))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); string(body) != "\x00\x00\x00\x00input" {
		t.Errorf("got %q", body)
	}
}

func TestBodiesOfEverySizeArriveWhole(t *testing.T) {
	h := handler(config.Default())
	for _, size := range []int{0, 1, firstBuffer - 1, firstBuffer, firstBuffer + 1, growth*firstBuffer + 1} {
		for _, known := range []bool{true, false} {
			body := strings.Repeat("abcdefg", size/7+1)[:size]
			r := newRequest("POST", openPath, "", body)
			if !known {
				r.ContentLength = -1
			}
			if w := serve(h, r); w.Body.String() != "\x00\x00\x00\x00"+body {
				t.Errorf("%d bytes, length known %t: status %d", size, known, w.Code)
			}
		}
	}
}

func TestAdminRoutes(t *testing.T) {
	c := config.Default()
	path := "/v1/admin/datasets/a?commitment=" + hex64
	user := token(&c, false)
	refuses(t, handler(c), newRequest("PUT", path, user, ""), 403, "off until")

	admin := token(&c, true)
	h := handler(c)
	refuses(t, h, newRequest("PUT", path, "", ""), 401, "--token-file")
	refuses(t, h, newRequest("PUT", path, admin+"x", ""), 401, "unknown")
	refuses(t, h, newRequest("PUT", path, user, ""), 403, "admin token")

	r := newRequest("PUT", path, admin, "")
	r.RemoteAddr = "192.0.2.1:1"
	r.Header.Set("X-Forwarded-For", "127.0.0.1")
	refuses(t, h, r, 403, "TLS")
	r.TLS = new(tls.ConnectionState)
	if w := serve(h, r); w.Code != http.StatusNoContent {
		t.Errorf("over TLS: %d %s", w.Code, w.Body)
	}
}

func TestLimitsAreForEachClient(t *testing.T) {
	c := config.Default()
	c.Limits.Rate = 0.001
	c.Limits.Burst = 2
	c.Limits.BytesPerClient = 1000
	first, second := token(&c, false), token(&c, false)
	h := handler(c)
	refuses(t, h, newRequest("POST", openPath, first, strings.Repeat("x", 2000)), 429, "bytes in flight")
	if w := serve(h, newRequest("POST", openPath, first, strings.Repeat("x", 900))); w.Code != 200 {
		t.Errorf("after a refusal: %s", w.Body)
	}
	refuses(t, h, newRequest("GET", "/v1/services", first, ""), 429, "requests a second")
	w := serve(h, newRequest("GET", "/metrics", second, ""))
	if !strings.Contains(w.Body.String(), "argos_bytes_in_flight 0\n") {
		t.Errorf("another client: %s", w.Body)
	}
}

func TestAnswersCountAsBytesInFlight(t *testing.T) {
	c := config.Default()
	c.Limits.BytesPerClient = 1000
	refuses(t, handler(c), newRequest("GET", "/openapi.yaml", "", ""), 429, "bytes in flight")
}

func TestLogsHoldNoQuery(t *testing.T) {
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	h := New(mirror{}, config.Default(), logger, prometheus.NewRegistry())
	refuses(t, h, newRequest("POST", openPath, "", "refuse private"), 400, "private")
	text := log.String()
	if !strings.Contains(text, "refused") || strings.Contains(text, "private") || strings.Contains(text, hex64) {
		t.Errorf("logged %s", text)
	}
}
