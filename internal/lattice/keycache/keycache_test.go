package keycache

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/argos/argos/transcript"
)

func TestBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New[byte](3, 100, time.Minute)
		put := func(name byte, size int64) { c.Put(transcript.Digest{name}, name, size) }
		holds := func(want string) {
			t.Helper()
			got := ""
			for _, digest := range c.entries.Keys() {
				got += string(digest[:1])
			}
			if got != want {
				t.Errorf("holds %q, want %q", got, want)
			}
		}
		for _, name := range []byte("abcdd") {
			put(name, 30)
		}
		holds("bcd")
		put('e', 70)
		holds("de")
		time.Sleep(40 * time.Second)
		if keys, ok := c.Get(transcript.Digest{'d'}); !ok || keys != 'd' {
			t.Errorf("got %q", keys)
		}
		time.Sleep(40 * time.Second)
		synctest.Wait()
		holds("d")
		put('f', 500)
		holds("f")
	})
}
