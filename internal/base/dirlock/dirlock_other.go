//go:build !unix

package dirlock

// Lock does nothing: this system cannot lock a folder, so the last writer wins.
func Lock(string) (unlock func(), err error) { return func() {}, nil }
