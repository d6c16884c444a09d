package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/transport"
)

type echoRequest struct {
	Items []string `json:"items"`
}

func echo(_ context.Context, _ *client.Client, dataset string, request echoRequest) ([]string, error) {
	return append(request.Items, dataset), nil
}

var routes = []Route{
	NewRoute("/v1/a", "", echo),
	NewRoute("/v1/b", "", echo),
	NewRoute("/v1/echo/{dataset}", "", echo),
}

func send(h http.Handler, path, authorization string, body io.Reader) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, path, body)
	r.Header.Set("Authorization", authorization)
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func post(h http.Handler, authorization string, body io.Reader) int {
	return send(h, "/v1/echo/words", authorization, body).Code
}

func TestRoutes(t *testing.T) {
	h := New(func(...client.Option) (*client.Client, error) { return nil, nil }, "secret", routes)
	for path, want := range map[string]string{
		"/v1/echo/words": `"result":["x","words"]`,
		"/v1/c":          "the routes are POST /v1/a, POST /v1/b and POST /v1/echo/DATASET",
	} {
		got := send(h, path, "Bearer secret", strings.NewReader("\ufeff"+`{"items": ["x"]}`)).Body.String()
		if !strings.Contains(got, want) {
			t.Errorf("%s: want %s in %s", path, want, got)
		}
	}
}

func TestOnlyHealthNeedsNoToken(t *testing.T) {
	h := New(nil, "secret", routes)
	for request, want := range map[string]int{
		"GET /healthz":         http.StatusOK,
		"HEAD /healthz":        http.StatusOK,
		"POST /healthz":        http.StatusUnauthorized,
		"GET /healthz/../v1/a": http.StatusUnauthorized,
		"GET /v1/a":            http.StatusUnauthorized,
	} {
		method, path, _ := strings.Cut(request, " ")
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(method, path, nil))
		if w.Code != want {
			t.Errorf("%s: status %d, want %d", request, w.Code, want)
		}
	}
}

func TestTheServersWaitIsPassedOn(t *testing.T) {
	w := httptest.NewRecorder()
	fail(w, transport.Refused(&wire.Refusal{Code: wire.QuotaExceeded, RetryAfter: time.Hour}))
	if wait := w.Header().Get("Retry-After"); w.Code != http.StatusServiceUnavailable || wait != "3600" {
		t.Errorf("status %d, with a wait of %q", w.Code, wait)
	}
}

func TestGuards(t *testing.T) {
	t.Parallel()
	h := New(func(...client.Option) (*client.Client, error) { return nil, errors.New("no policy") }, "secret", routes)
	for _, c := range []struct {
		authorization, body string
		want                int
	}{
		{"", "{}", http.StatusUnauthorized},
		{"Bearer ", "{}", http.StatusUnauthorized},
		{"Bearer secre", "{}", http.StatusUnauthorized},
		{"Basic secret", "{}", http.StatusUnauthorized},
		{"bearer secret", "{}", http.StatusInternalServerError},
		{"Bearer secret", "{} {}", http.StatusBadRequest},
		{"Bearer secret", `{"item": []}`, http.StatusBadRequest},
		{"Bearer secret", "{\"items\": [\"\xe9\"]}", http.StatusBadRequest},
		{"Bearer secret", "\xff\xfe{\x00}\x00", http.StatusBadRequest},
		{"Bearer secret", strings.Repeat(" ", maxBody+1), http.StatusRequestEntityTooLarge},
	} {
		if got := post(h, c.authorization, strings.NewReader(c.body)); got != c.want {
			t.Errorf("%q, %.20q: status %d, want %d", c.authorization, c.body, got, c.want)
		}
	}
}

func TestQueueIsBounded(t *testing.T) {
	release := make(chan struct{})
	h := New(func(...client.Option) (*client.Client, error) {
		<-release
		return nil, client.ErrUnavailable
	}, "secret", routes)
	statuses := make(chan int, maxRunning+maxWaiting+1)
	var requests sync.WaitGroup
	for range cap(statuses) {
		requests.Go(func() { statuses <- post(h, "Bearer secret", strings.NewReader("{}")) })
	}
	if first := <-statuses; first != http.StatusTooManyRequests {
		t.Errorf("the request past the queue got status %d", first)
	}
	close(release)
	requests.Wait()
	close(statuses)
	for status := range statuses {
		if status != http.StatusServiceUnavailable {
			t.Fatalf("a waiting request got status %d", status)
		}
	}
}
