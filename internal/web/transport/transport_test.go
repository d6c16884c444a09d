package transport

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
)

// A mock answers in place of the network.
type mock func(*http.Request) (*http.Response, error)

func (m mock) RoundTrip(r *http.Request) (*http.Response, error) { return m(r) }

func mocked(t testing.TB, server string, answer mock) *Client {
	c, err := New(server)
	if err != nil {
		t.Fatal(err)
	}
	c.HTTP.Transport = answer
	return c
}

func reply(status int, header http.Header, body []byte) (*http.Response, error) {
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

func TestATokenNeverLeavesTheMachineUnencrypted(t *testing.T) {
	for server, want := range map[string]bool{
		"http://argos.example":     false,
		"https://argos.example":    true,
		"http://[::1]:1":           true,
		"http://localhost.example": false,
	} {
		sent := false
		c := mocked(t, server, func(r *http.Request) (*http.Response, error) {
			sent = r.Header.Get("Authorization") == "Bearer secret"
			return reply(200, nil, nil)
		})
		c.Token = "secret"
		if _, err := c.Policy(t.Context()); sent != want || (err == nil) != want {
			t.Errorf("%s: sent %t, %v", server, sent, err)
		}
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	requests := 0
	c := mocked(t, "https://argos.example", func(*http.Request) (*http.Response, error) {
		requests++
		return reply(307, http.Header{"Location": {"https://other.example"}}, nil)
	})
	if _, err := c.Policy(t.Context()); !errors.Is(err, ErrUnavailable) || requests != 1 {
		t.Errorf("%d requests: %v", requests, err)
	}
}

func TestTheNextGatewayTakesOver(t *testing.T) {
	c := mocked(t, "https://down.example, https://up.example/argos/", func(r *http.Request) (*http.Response, error) {
		if r.URL.Host == "down.example" {
			return nil, io.ErrUnexpectedEOF
		}
		return reply(200, nil, []byte(r.URL.Path))
	})
	_, err := c.Policy(t.Context())
	if wire.CodeOf(err) != wire.Busy || !strings.Contains(err.Error(), "down.example") {
		t.Errorf("first: %v", err)
	}
	if path, err := c.Policy(t.Context()); string(path) != "/argos/v1/policy" {
		t.Errorf("second: %q, %v", path, err)
	}
}

func TestAnUntrustedCertificateIsNotBusy(t *testing.T) {
	c := mocked(t, "https://argos.example", func(*http.Request) (*http.Response, error) {
		return nil, &tls.CertificateVerificationError{Err: errors.New("unknown authority")}
	})
	_, err := c.Policy(t.Context())
	if !errors.Is(err, ErrCertificate) || !errors.Is(err, ErrUnavailable) || wire.CodeOf(err) == wire.Busy {
		t.Errorf("got %v", err)
	}
}

func TestTheWrongSchemeIsNamed(t *testing.T) {
	plain, secure := httptest.NewServer(nil), httptest.NewUnstartedServer(nil)
	defer plain.Close()
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	for server, want := range map[string]string{
		"http://" + secure.Listener.Addr().String(): "expects TLS: write its URL with https://",
		"https://" + plain.Listener.Addr().String(): "does not use TLS: write its URL with http://",
	} {
		c, _ := New(server)
		_, err := c.Policy(t.Context())
		if !errors.Is(err, ErrUnavailable) || wire.CodeOf(err) == wire.Busy || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", server, err)
		}
	}

	// Go's server hangs up on this method without a word.
	c, _ := New("http://" + secure.Listener.Addr().String())
	if err := c.Unpublish(t.Context(), "d"); err == nil || !strings.Contains(err.Error(), "expects TLS") {
		t.Errorf("got %v", err)
	}
}

func FuzzReply(f *testing.F) {
	f.Add(true, []byte("\x00\x00\x00\x01eoutput"))
	f.Add(true, []byte("\xff\xff\xff\xff"))
	f.Add(false, []byte(`{"type":"urn:argos:problem:gone","detail":"\u001b[2J"}`))
	f.Fuzz(func(t *testing.T, ok bool, body []byte) {
		status := http.StatusBadRequest
		if ok {
			status = http.StatusOK
		}
		c := mocked(t, "https://argos.example", func(*http.Request) (*http.Response, error) {
			return reply(status, nil, body)
		})
		r, err := c.Call(t.Context(), httpwire.Call{Service: "a"})
		if err == nil && string(r.Evidence)+string(r.Output) != string(body[4:]) {
			t.Errorf("got %+v", r)
		}
		if err != nil && strings.Contains(err.Error(), "\x1b") {
			t.Errorf("got %q", err)
		}
	})
}
