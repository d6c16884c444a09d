package api

import (
	"net/http"
	"strings"
	"testing"

	"github.com/argos/argos/internal/web/config"
)

func TestOnlyAllowedOriginsMayReadAnswers(t *testing.T) {
	for _, c := range []struct {
		allowed      []string
		origin, want string
	}{
		{nil, "https://app.example", ""},
		{[]string{"https://app.example"}, "https://app.example", "https://app.example"},
		{[]string{"HTTPS://App.example:443/"}, "https://app.example", "https://app.example"},
		{[]string{"https://bücher.example"}, "https://xn--bcher-kva.example", "https://xn--bcher-kva.example"},
		{[]string{"https://app.example"}, "https://app.example:8443", ""},
		{[]string{"https://app.example"}, "http://app.example", ""},
		{[]string{"*"}, "https://any.example", "*"},
	} {
		settings := config.Default()
		settings.Visitors.AllowOrigins = c.allowed
		secret := token(&settings, false)
		h := handler(settings)

		preflight := newRequest(http.MethodOptions, openPath, "", "")
		preflight.Header.Set("Access-Control-Request-Method", "POST")
		preflight.Header.Set("Access-Control-Request-Headers", "authorization,content-type")
		call := newRequest(http.MethodPost, openPath, secret, "x")
		refused := newRequest(http.MethodPost, openPath, "", "x")
		for _, r := range []*http.Request{preflight, call, refused} {
			r.Header.Set("Origin", c.origin)
			header := serve(h, r).Header()
			if got := header.Get("Access-Control-Allow-Origin"); got != c.want {
				t.Errorf("%q allows %q to %s from %s", c.allowed, got, r.Method, c.origin)
			}
			exposed := header.Get("Access-Control-Expose-Headers")
			if c.want != "" && r != preflight && exposed != "Argos-Exchange, Retry-After" {
				t.Errorf("a page may read %q", exposed)
			}
		}
	}
}

func TestOnlyAPublicServiceNeedsNoToken(t *testing.T) {
	for _, c := range []struct {
		public, method, path string
		status               int
		shows                bool // the service "a"
	}{
		{"a", "GET", "/v1/services/a", 200, true},
		{"a", "GET", "/v1/services", 200, true},
		{"a", "POST", openPath, 200, false},
		{"a", "POST", "/v1/exchanges/x", 200, false},
		{"a", "DELETE", "/v1/exchanges/x", 204, false},
		{"a", "POST", strings.Replace(openPath, "exchanges", "probe", 1), 401, false},
		{"a", "GET", "/v1/status", 401, false},
		{"a", "GET", "/v1/batches", 401, false},
		{"a", "GET", "/metrics", 401, false},
		{"b", "GET", "/v1/services/a", 401, false},
		{"b", "POST", openPath, 401, false},
		{"b", "POST", strings.Replace(openPath, "/a/", "//", 1), 400, false},
		{"b", "GET", "/v1/services", 200, false},
		{"b", "GET", "/v1/services/b", 404, false},
		{"", "GET", "/v1/services", 401, false},
		{"", "POST", "/v1/exchanges/x", 401, false},
	} {
		settings := config.Default()
		settings.Visitors.Public = strings.Fields(c.public)
		token(&settings, false)
		w := serve(handler(settings), newRequest(c.method, c.path, "", ""))
		shows := strings.Contains(strings.ReplaceAll(w.Body.String(), `\`, ""), `"a"`)
		if w.Code != c.status || shows != c.shows {
			t.Errorf("%s %s with %q public: %d %s", c.method, c.path, c.public, w.Code, w.Body)
		}
	}
}

func TestVisitorsBehindATrustedProxyHaveTheirOwnLimits(t *testing.T) {
	settings := config.Default()
	settings.Limits.Rate, settings.Limits.Burst = 1e-6, 1
	settings.Visitors.TrustedProxies = []string{"10.0.0.0/8", "::1"}
	h := handler(settings)

	for _, c := range []struct {
		why, remote string
		forwarded   []string
		isNew       bool
	}{
		{"a first visitor", "10.0.0.1:1", []string{"192.0.2.1"}, true},
		{"a second", "10.0.0.1:1", []string{"192.0.2.2"}, true},
		{"the first, with a port", "[::1]:1", []string{"192.0.2.1:5"}, false},
		{"the first, with a hop of its own invention", "10.0.0.1:1", []string{"192.0.2.9, 192.0.2.1"}, false},
		{"the first, with a header of its own", "10.0.0.1:1", []string{"192.0.2.9", "192.0.2.1"}, false},
		{"the first, through two proxies", "10.0.0.1:1", []string{"192.0.2.1, 10.0.0.2"}, false},
		{"the first, claiming to be a proxy", "192.0.2.1:1", []string{"192.0.2.9"}, false},
		{"the proxy itself", "10.0.0.1:1", nil, true},
		{"a hop that is no address", "10.0.0.1:1", []string{"192.0.2.9, unknown"}, false},
		{"an IPv6 site", "10.0.0.1:1", []string{"2001:db8::1"}, true},
		{"the same site", "10.0.0.1:1", []string{"2001:db8::2"}, false},
	} {
		r := newRequest(http.MethodGet, "/v1/services", "", "")
		r.RemoteAddr = c.remote
		r.Header["X-Forwarded-For"] = c.forwarded
		if code := serve(h, r).Code; (code == http.StatusOK) != c.isNew {
			t.Errorf("%s: status %d", c.why, code)
		}
	}
}
