package proxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/argos/argos/client"
)

func post(h http.Handler, authorization string, body io.Reader) int {
	r, w := httptest.NewRequest(http.MethodPost, "/v1/psi/words", body), httptest.NewRecorder()
	r.Header.Set("Authorization", authorization)
	h.ServeHTTP(w, r)
	return w.Code
}

func TestGuards(t *testing.T) {
	h := New(func(...client.Option) (*client.Client, error) { return nil, errors.New("no policy") }, "secret")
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
	}, "secret")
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

func FuzzInputs(f *testing.F) {
	f.Add([]byte(`{"x": [1, null, 2.5e1], "name": ["a", "b", true]}`))
	f.Fuzz(func(t *testing.T, object []byte) {
		if !json.Valid(object) {
			return
		}
		rows, err := readInputs(bytes.TrimSpace(object))
		for n := 0; err == nil; n++ {
			if _, err = rows.Next(); n > len(object) {
				t.Fatal("more rows than bytes")
			}
		}
	})
}
