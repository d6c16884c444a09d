package server

import (
	"net"
	"net/http"
	"net/netip"
	"testing"

	"github.com/argos/argos/internal/web/access"
)

// A fakeConn is never connected to anything.
type fakeConn struct {
	net.Conn
	ip     string
	closed bool
}

func (c *fakeConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.ip), Port: 1} }

func (c *fakeConn) Close() error {
	c.closed = true
	return nil
}

func TestOneAddressCannotTakeEveryConnection(t *testing.T) {
	hook := shareConnections(1, access.Proxies{netip.MustParsePrefix("10.0.0.0/8")})
	open := func(ip string, want bool) *fakeConn {
		t.Helper()
		c := &fakeConn{ip: ip}
		hook(c, http.StateNew)
		if c.closed {
			hook(c, http.StateClosed)
		}
		if c.closed == want {
			t.Errorf("%s: closed is %t", ip, c.closed)
		}
		return c
	}
	first := open("2001:db8::1", true)
	open("2001:db8::2", false)
	open("192.0.2.1", true)
	open("127.0.0.1", true)
	open("127.0.0.1", true)
	open("10.0.0.1", true)
	open("10.0.0.1", true)
	hook(first, http.StateClosed)
	open("2001:db8::2", true)
}
