package proxycmd

import "testing"

// This only parses: no socket is made.
func TestOnlyLoopback(t *testing.T) {
	for listen, want := range map[string]bool{
		"127.0.0.1:8081":    true,
		"localhost:0":       true,
		"[::1]:8081":        true,
		":8081":             false,
		"0.0.0.0:8081":      false,
		"[::]:8081":         false,
		"notlocalhost:8081": false,
		"127.0.0.1":         false,
	} {
		if _, err := loopback(listen); (err == nil) != want {
			t.Errorf("%s: %v", listen, err)
		}
	}
}
