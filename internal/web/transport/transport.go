// Package transport speaks the HTTP API: [New] returns a [Client] with a method
// for each route. It verifies nothing, so whatever it returns is the server's
// claim. Package client adds the checks.
package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/trusted/wire"
	"github.com/argos/argos/internal/web/httpwire"
)

const (
	maxDocument     = 16 << 20
	maxProblem      = 8 << 10
	documentTimeout = time.Minute
)

// A Client talks to one server, or to any one of a fleet's gateways.
type Client struct {
	// HTTP makes the requests.
	HTTP *http.Client
	// Token is sent as a bearer token if it is not empty.
	Token string
	// Worker picks one machine of a fleet for probes and the identity routes.
	Worker string

	servers []*url.URL
	current *atomic.Uint32 // modulo len(servers); shared with the clients from ForWorker
}

// New returns a client for a URL, or for several joined by commas. It moves to
// the next URL whenever one cannot be reached.
func New(server string) (*Client, error) {
	c := &Client{HTTP: newHTTPClient(), current: new(atomic.Uint32)}
	for s := range strings.SplitSeq(server, ",") {
		u, err := url.Parse(strings.TrimSpace(s))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
			return nil, fmt.Errorf(
				"%q is not a server URL: write it like https://argos.example or http://127.0.0.1:8080", s)
		}
		c.servers = append(c.servers, u)
	}
	return c, nil
}

// Open is [New] with a token, and certificates for [Client.TrustOnly]. Either may be empty.
func Open(server, token, certificates string) (*Client, error) {
	c, err := New(server)
	if err != nil {
		return nil, err
	}
	c.Token = strings.TrimSpace(token)
	if certificates == "" {
		return c, nil
	}
	if err := c.TrustOnly([]byte(certificates)); err != nil {
		return nil, fmt.Errorf("the server's certificate: %w", err)
	}
	return c, nil
}

// newHTTPClient returns the default [Client.HTTP]. Its transport is an
// [*http.Transport] of its own. It follows no redirect, so a server cannot aim
// the client at another address.
func newHTTPClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			ForceAttemptHTTP2:     true,
			DisableCompression:    true,
			MaxIdleConnsPerHost:   4096,
			IdleConnTimeout:       50 * time.Second,
			TLSHandshakeTimeout:   30 * time.Second,
			ExpectContinueTimeout: 5 * time.Second,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// ForWorker returns a client like c that addresses one machine of a fleet.
func (c *Client) ForWorker(id string) *Client {
	other := *c
	other.Worker = id
	return &other
}

// A Request is one HTTP request. Path is relative to the server's URL.
type Request struct {
	Method, Path string
	Query        url.Values
	Header       http.Header
	Body         io.Reader
}

// Do returns a successful response, whose body the caller closes.
func (c *Client) Do(ctx context.Context, r Request) (*http.Response, error) {
	current := c.current.Load()
	server := c.servers[current%uint32(len(c.servers))]
	req, err := c.newRequest(ctx, server, r)
	if err != nil {
		return nil, err
	}

	resp, err := c.HTTP.Do(req)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		detail := safetext.Line(untrusted.Error())
		return nil, fmt.Errorf("%w: %s: %w: %s", ErrUnavailable, server.Host, ErrCertificate, detail)
	}
	if err != nil {
		c.failOver(current)
		return nil, noAnswer(server, errors.Unwrap(err))
	}
	if resp.StatusCode/100 == 2 {
		return resp, nil
	}

	defer resp.Body.Close()
	if resp.StatusCode/100 == 5 { // a gateway may be cut off from its fleet
		c.failOver(current)
	}
	return nil, refusal(server, resp)
}

func (c *Client) newRequest(ctx context.Context, server *url.URL, r Request) (*http.Request, error) {
	u := server.JoinPath(r.Path)
	u.RawQuery = r.Query.Encode()
	req, err := http.NewRequestWithContext(ctx, r.Method, u.String(), r.Body)
	if err != nil {
		return nil, err
	}
	if r.Header != nil {
		req.Header = r.Header.Clone()
	}
	if r.Body != nil {
		req.Header.Set("Content-Type", httpwire.TypeBinary)
	}
	if c.Token != "" {
		if u.Scheme != "https" && !isLoopback(u.Hostname()) {
			return nil, fmt.Errorf("refusing to send a token to %s unencrypted: use https", u.Host)
		}
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	return req, nil
}

// failOver moves to the server after the one that failed, unless another request
// has done so already.
func (c *Client) failOver(failed uint32) { c.current.CompareAndSwap(failed, failed+1) }

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// unreachable has the code of busy, as both are worth another try, but does not match [ErrBusy].
func unreachable(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, wire.Refuse(wire.Busy, "%s", safetext.Line(err.Error())))
}

// noAnswer explains a request that got no HTTP response.
func noAnswer(server *url.URL, err error) error {
	const tlsAlert = `"\x15\x03` // as net/http quotes the start of one
	plain := server.Scheme == "http"
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return wrongScheme(server, "does not use TLS", "http")
	case plain && strings.Contains(err.Error(), tlsAlert):
		return wrongScheme(server, "expects TLS", "https")
	case plain && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)):
		return unreachable(fmt.Errorf("%s: %w; if it expects TLS, write https://", server.Host, err))
	}
	return unreachable(fmt.Errorf("%s: %w", server.Host, err))
}

// wrongScheme does not count as busy: another try would end the same way.
func wrongScheme(server *url.URL, fact, scheme string) error {
	advice := wire.Refuse(wire.Failed, "%s %s: write its URL with %s://", server.Host, fact, scheme)
	return fmt.Errorf("%w: %w", ErrUnavailable, advice)
}

// wantsTLS matches what Go's server, nginx and Apache answer to plain HTTP on a TLS port.
var wantsTLS = regexp.MustCompile(`HTTP request to an HTTPS server|sent to HTTPS port|SSL-enabled server port`)

func refusal(server *url.URL, resp *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxProblem)) // the status says enough without it
	if server.Scheme == "http" && resp.StatusCode == http.StatusBadRequest && wantsTLS.Match(body) {
		return wrongScheme(server, "expects TLS", "https")
	}

	var p httpwire.Problem
	if err := json.Unmarshal(body, &p); err != nil || p.Detail == "" {
		p.Detail = fmt.Sprintf("HTTP status %d; is this an Argos server?", resp.StatusCode)
	}
	p.Status = resp.StatusCode
	r := &wire.Refusal{Code: p.Code(), Detail: safetext.Line(p.Detail)}
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 31); err == nil {
		r.RetryAfter = time.Duration(seconds) * time.Second
	}
	return Refused(r)
}

// readBody reads a whole response of at most limit bytes.
func readBody(resp *http.Response, limit int64) ([]byte, error) {
	expected := min(max(resp.ContentLength, 0), limit)
	body := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead)) // with less to spare, ReadFrom would grow it
	n, err := body.ReadFrom(io.LimitReader(resp.Body, limit+1))
	if err != nil {
		return nil, unreachable(fmt.Errorf("reading the answer: %w", err))
	}
	if n > limit {
		return nil, fmt.Errorf("%w: it is over %d bytes", ErrMalformed, limit)
	}
	return body.Bytes(), nil
}

// document makes a request whose answer is small and prompt.
func (c *Client) document(ctx context.Context, r Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, documentTimeout)
	defer cancel()
	resp, err := c.Do(ctx, r)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return readBody(resp, maxDocument)
}

func getJSON[T any](ctx context.Context, c *Client, path string) (T, error) {
	var v T
	body, err := c.document(ctx, Request{Method: http.MethodGet, Path: path})
	if err != nil {
		return v, err
	}
	if err := json.Unmarshal(body, &v); err != nil {
		notArgos := wire.Refuse(wire.Failed, "the answer to %s is not the API's JSON; is this an Argos server?", path)
		return v, fmt.Errorf("%w: %w", ErrUnavailable, notArgos)
	}
	return v, nil
}
